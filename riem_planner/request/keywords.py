"""The keywords of a request → a checked Task."""

from dataclasses import replace
from typing import Any

import numpy as np

from riem_planner.collision.scene import Scene
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import (
    blaming,
    choice,
    flag,
    in_degrees,
    number,
    positive,
    quote,
    record,
    sequence,
)
from riem_planner.model.keys import ROBOT_KEYWORDS
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.request.costs import read_objective
from riem_planner.request.joint_values import JointReader
from riem_planner.request.targets import moving_frame, read_target
from riem_planner.task import Phase, Task

MAX_VIA_POINTS = 200
MAX_STARTS = 1000
DURATIONS = (1e-3, 3600.0)
MAX_TIME_BUDGET = 86_400.0

_SCALINGS = {f"{kind}_scaling": kind for kind in ("velocity", "acceleration", "jerk", "effort")}
SCENE_KEYS = ("scene", "attached", "allowed_contacts", "clearance")
PLAN_KEYWORDS = (
    *("start_velocity", "start_acceleration", "goal_velocity", "via", "duration"),
    *("cost", "terminal_cost", *_SCALINGS, "tool_speed", "keep", "payload", *SCENE_KEYS, "ignore"),
    *("shortest_way", "starts", "time_budget", "method", "units", "id", "notes"),
)


def make_task(robot: Robot, start: object, goal: object, **keywords: Any) -> Task:
    """Check the form of a request. Whether it can be carried out is for the planner to find."""
    if not isinstance(robot, Robot):
        raise PlannerError(f"the robot must come from Robot.from_urdf, and is {quote(robot)}.")
    for key in ("urdf", *ROBOT_KEYWORDS):
        if key in keywords:
            raise PlannerError(f"{key!r} describes the robot. Give it to Robot.from_urdf.")
    for what, value in (("start", start), ("goal", goal)):
        if value is None:
            raise PlannerError(f"the request needs {what!r}.")
    given = record(keywords, "request", (), PLAN_KEYWORDS)
    ignored = _ignored(given.get("ignore", ()))
    if "friction" in ignored:
        robot = robot.without_friction()
    robot = robot.with_payload(given.get("payload"))
    reader = JointReader(robot, in_degrees(given.get("units")))
    if "scene" in given:
        from riem_planner.request.scene.joint_state import posed_by_scene
        from riem_planner.request.scene.reading import (
            whole_scene,  # Coal and Numba are slow to import
        )

        given["scene"] = whole_scene(given["scene"])
        robot, reader.warnings = posed_by_scene(robot, given["scene"])
        reader.robot = robot
    origin = reader.positions(start, "start")
    scene = Scene()
    if any(key in given for key in SCENE_KEYS):
        from riem_planner.request.scene.reading import read_scene

        robot, scene, notes = read_scene(robot, origin, given)
        reader.warnings += notes
    if "collisions" in ignored and (scene.solids or scene.clearance):
        reader.warnings.append(
            "collisions are ignored, so the motion is not checked against the scene's objects, "
            "and keeps no clearance."
        )
    acceleration = given.get("start_acceleration")
    limits = _limits(reader, given, "limits" in ignored)
    last = read_target(reader, goal, "goal", origin, free=True)
    via = [
        read_target(reader, point, f"via point {index}", origin)
        for index, point in enumerate(sequence(given.get("via", ()), "via", MAX_VIA_POINTS), 1)
    ]
    speed = _tool_speed(robot, given.get("tool_speed"), "limits" in ignored)
    constraints = (*_kept(given.get("keep", ())), *([] if speed is None else [speed]))
    scene = Scene() if "collisions" in ignored else scene
    return Task(
        phases=tuple(Phase(robot, target, scene, constraints) for target in (*via, last)),
        limits=limits,
        start=origin,
        start_velocity=reader.rates(given.get("start_velocity"), "start_velocity"),
        start_acceleration=(
            None if acceleration is None else reader.rates(acceleration, "start_acceleration")
        ),
        goal_velocity=reader.rates(given.get("goal_velocity"), "goal_velocity", free=True),
        objective=read_objective(reader, given.get("cost"), given.get("terminal_cost")),
        stops=() if "limits" in ignored else robot.stops,
        check_limits="limits" not in ignored,
        check_collisions="collisions" not in ignored,
        **{key: read(given[key]) for key, read in _OPTIONS.items() if key in given},
        warnings=tuple(reader.warnings),
    )


def _ignored(value: object) -> set[str]:
    if isinstance(value, str):
        value = [value]
    items = list(value) if isinstance(value, (set, frozenset)) else sequence(value, "ignore")
    return {choice(item, ("limits", "friction", "collisions"), "'ignore' entry") for item in items}


def _limits(reader: JointReader, given: dict[str, Any], ignored: bool) -> Limits:
    robot = reader.robot
    limits = Limits.unbounded(len(robot.angular)) if ignored else robot.limits
    for key, kind in _SCALINGS.items():
        if key not in given or (factor := positive(given[key], key, most=1.0)) == 1:
            continue
        values = getattr(limits, kind)
        limits = replace(limits, **{kind: factor * values})
        if unlimited := np.array(robot.joint_names)[np.isinf(values)].tolist():
            reader.warnings.append(
                f"{key} has no effect on {', '.join(unlimited)}: there is no {kind} limit to scale."
            )
    return limits


def _kept(value: object) -> list[Constraint]:
    entries = sequence(value, "keep")
    for entry in entries:
        if not isinstance(entry, Constraint):
            raise PlannerError(f"an entry of keep must be a constraint, not {quote(entry)}.")
    return entries


def _tool_speed(robot: Robot, value: object, limits_ignored: bool) -> ToolSpeed | None:
    if value is None:
        return None
    if limits_ignored:
        raise PlannerError("tool_speed is a limit, and limits are ignored. Remove one of the two.")
    given = record(value, "tool_speed", ("frame", "limit"))
    with blaming("tool_speed"):
        return ToolSpeed(moving_frame(robot, given["frame"]), positive(given["limit"], "limit"))


def _duration(value: object) -> float:
    seconds = number(value, "duration")
    if not DURATIONS[0] <= seconds <= DURATIONS[1]:
        raise PlannerError(
            f"duration must be from {DURATIONS[0]:g} to {DURATIONS[1]:g} seconds, not "
            f"{quote(value)}. Leave it out to let the planner choose."
        )
    return seconds


def _starts(value: object) -> int:
    count = positive(value, "starts", MAX_STARTS)
    if not count.is_integer():
        raise PlannerError(f"starts must be a whole number, not {quote(value)}.")
    return int(count)


_OPTIONS: dict[str, Any] = {
    "duration": _duration,
    "starts": _starts,
    "shortest_way": lambda value: flag(value, "shortest_way"),
    "method": lambda value: choice(value, ("weak", "strong"), "method"),
    "time_budget": lambda value: positive(value, "time_budget", MAX_TIME_BUDGET),
}
