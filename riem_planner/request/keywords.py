"""Reading the keywords of a request into a checked Task. request/keys.py declares them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.scene import Scene
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import check_keys, keys_of, read_fields
from riem_planner.inputs.values import quote
from riem_planner.model.joint_values import JointReader
from riem_planner.model.keys import ROBOT_KEYWORDS
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.request.costs import make_objective
from riem_planner.request.goals import GOAL
from riem_planner.request.keys import MotionKeys, PlanKeywords, SettingKeys
from riem_planner.request.paths import with_path
from riem_planner.request.scene.keys import SceneKeys
from riem_planner.task import Phase, Task

_SCALINGS = {f"{kind}_scaling": kind for kind in ("velocity", "acceleration", "jerk", "effort")}
_SCENE_KEYS = frozenset(keys_of(SceneKeys).all)


def make_task(robot: Robot, start: object, goal: object, **keywords: Any) -> Task:
    """Check the form of a request. Whether it can be carried out is for the planner to find."""
    _check_arguments(robot, start, goal, keywords)
    given = check_keys(PlanKeywords, keywords, "request")
    settings: Mapping[str, Any] = read_fields(SettingKeys, given)
    ignored = settings.get("ignore", ())
    if "friction" in ignored:
        robot = robot.without_friction()
    reader = JointReader(robot.with_payload(given.get("payload")), settings["units"] == "degrees")
    origin, scene = _start_and_scene(reader, start, given)
    if "collisions" in ignored:
        scene = _without_obstacles(reader, scene)
    robot, reader.start = reader.robot, origin
    end = GOAL(goal, "goal", reader)
    motion: Mapping[str, Any] = read_fields(MotionKeys, given, reader)
    constraints = _constraints(motion, "limits" in ignored)
    limits = _limits(reader, motion, "limits" in ignored)
    if "path" in motion and motion.get("via"):
        raise PlannerError("a path has no via points. List them in its 'through', or use 'steps'.")
    phases = (Phase(robot, to, scene, constraints) for to in (*motion.get("via", ()), end))
    return Task(
        phases=tuple(with_path(phase, motion.get("path")) for phase in phases),
        limits=limits,
        start=origin,
        start_velocity=motion.get("start_velocity", np.zeros(len(origin))),
        start_acceleration=motion.get("start_acceleration"),
        goal_velocity=motion.get("goal_velocity", np.zeros(len(origin))),
        duration=motion.get("duration"),
        objective=make_objective(robot, motion.get("cost"), motion.get("terminal_cost")),
        stops=() if "limits" in ignored else robot.stops,
        shortest_way=motion["shortest_way"],
        check_limits="limits" not in ignored,
        check_collisions="collisions" not in ignored,
        method=motion["method"],
        starts=motion["starts"],
        time_budget=motion["time_budget"],
        warnings=tuple(reader.warnings),
    )


def _check_arguments(robot: object, start: object, goal: object, keywords: dict[str, Any]) -> None:
    if not isinstance(robot, Robot):
        raise PlannerError(f"the robot must come from Robot.from_urdf, and is {quote(robot)}.")
    for key in keywords:
        if key == "urdf" or key in ROBOT_KEYWORDS:
            raise PlannerError(f"{key!r} describes the robot. Give it to Robot.from_urdf.")
    if start is None or goal is None:
        raise PlannerError(f"the request needs {'start' if start is None else 'goal'!r}.")


def _start_and_scene(
    reader: JointReader, start: object, given: dict[str, Any]
) -> tuple[Array, Scene]:
    """Read both, and give the reader the robot as the scene poses and loads it.

    They depend on each other: the scene places the locked joints, which the start may name, and
    carried objects are picked up at the start.
    """
    if _SCENE_KEYS.isdisjoint(given):
        return reader.positions(start, "start"), Scene()
    # Coal and Numba are slow to import.
    from riem_planner.request.scene.joint_state import posed_by_scene
    from riem_planner.request.scene.reading import read_scene, whole_scene

    if "scene" in given:
        given = given | {"scene": whole_scene(given["scene"])}
        reader.robot, reader.warnings = posed_by_scene(reader.robot, given["scene"])
    origin = reader.positions(start, "start")
    reader.robot, scene, warnings = read_scene(reader.robot, origin, given)
    reader.warnings += warnings
    return origin, scene


def _without_obstacles(reader: JointReader, scene: Scene) -> Scene:
    if scene.solids or scene.clearance:
        reader.warnings.append(
            "collisions are ignored, so the motion is not checked against the scene's objects, "
            "and keeps no clearance."
        )
    return Scene()


def _constraints(motion: Mapping[str, Any], limits_ignored: bool) -> tuple[Any, ...]:
    kept = *motion.get("keep", ()), *motion.get("configuration", ())
    if "tool_speed" not in motion:
        return kept
    if limits_ignored:
        raise PlannerError("tool_speed is a limit, and limits are ignored. Remove one of the two.")
    return *kept, motion["tool_speed"]


def _limits(reader: JointReader, motion: Mapping[str, Any], ignored: bool) -> Limits:
    robot = reader.robot
    limits = Limits.unbounded(len(robot.angular)) if ignored else robot.limits
    for key, kind in _SCALINGS.items():
        if (factor := motion[key]) == 1:
            continue
        values = getattr(limits, kind)
        limits = replace(limits, **{kind: factor * values})
        if unlimited := np.array(robot.joint_names)[np.isinf(values)].tolist():
            reader.warnings.append(
                f"{key} has no effect on {', '.join(unlimited)}: there is no {kind} limit to scale."
            )
    return limits
