"""Reading the keywords of a request into a checked Task. request/keys.py declares them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.scene import Scene
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.shift import ShiftGoal
from riem_planner.inputs.schema import check_keys, keys_of, read_fields, read_record
from riem_planner.inputs.values import quote
from riem_planner.model.joint_values import JointReader
from riem_planner.model.keys import ROBOT_KEYWORDS
from riem_planner.model.payload import Payload
from riem_planner.model.relocking import with_frames
from riem_planner.model.robot import Robot
from riem_planner.request.costs import make_objective
from riem_planner.request.goals import GOAL
from riem_planner.request.keys import MotionKeys, PlanKeywords, SettingKeys
from riem_planner.request.limits import constraints_of, scaled_limits
from riem_planner.request.paths import with_path
from riem_planner.request.scene.keys import SceneKeys
from riem_planner.request.staging import Staging
from riem_planner.request.steps import changes_scene, picks_of, with_steps
from riem_planner.task import Phase, Task

if TYPE_CHECKING:
    from riem_planner.request.scene.handling import Cell

_SCENE_KEYS = frozenset(keys_of(SceneKeys).all)


def make_task(robot: Robot, start: object, goal: object = None, **keywords: Any) -> Task:
    """Check the form of a request. Whether it can be carried out is for the planner to find."""
    _check_arguments(robot, start, goal, keywords)
    given = check_keys(PlanKeywords, keywords, "request")
    settings: Mapping[str, Any] = read_fields(SettingKeys, given)
    ignored = settings.get("ignore", ())
    if "friction" in ignored:
        robot = robot.without_friction()
    robot = with_frames(robot, settings.get("frames", {}), settings["units"] == "degrees")
    reader = JointReader(_loaded(robot, given.get("payload")), settings["units"] == "degrees")
    origin, cell = _start_and_cell(reader, start, goal, given)
    scene = Scene() if cell is None else cell.scene(None)
    if "collisions" in ignored:
        scene = _without_obstacles(reader, scene)
    robot, reader.start = reader.robot, origin
    end = JointGoal(origin) if goal is None else GOAL(goal, "goal", reader)
    motion: Mapping[str, Any] = read_fields(MotionKeys, given, reader)
    constraints = constraints_of(motion, "limits" in ignored)
    limits = scaled_limits(reader, motion, "limits" in ignored)
    if "path" in motion and motion.get("via"):
        raise PlannerError("a path has no via points. List them in its 'through', or use 'steps'.")
    task = Task(
        phases=tuple(Phase(robot, to, scene, constraints) for to in (*motion.get("via", ()), end)),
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
    if "steps" in motion:
        return Staging.first(with_steps(task, reader, motion), cell).as_far_as_known()
    if "path" in motion or constraints:
        phases = tuple(with_path(one, motion.get("path")) for one in task.phases)
        task = replace(task, phases=phases)
    if any(phase.path or isinstance(phase.goal, ShiftGoal) for phase in task.phases):
        return Staging.first(task, None).as_far_as_known()
    return task


def _loaded(robot: Robot, payload: Any) -> Robot:
    """The robot with a payload. Equal loads give one robot, so that it is set up only once."""
    if payload is None:
        return robot
    load = read_record(Payload, payload, "payload")
    known = _robots_with(robot, (load.frame, load.mass, load.com.tobytes(), load.inertia.tobytes()))
    return known.get("robot") or known.setdefault("robot", robot.with_payload(payload))


@lru_cache(maxsize=8)
def _robots_with(robot: Robot, load: tuple[Any, ...]) -> dict[str, Robot]:
    """A place for the robot that carries this load."""
    return {}


def _check_arguments(robot: object, start: object, goal: object, keywords: dict[str, Any]) -> None:
    if not isinstance(robot, Robot):
        raise PlannerError(f"the robot must come from Robot.from_urdf, and is {quote(robot)}.")
    for key in keywords:
        if key == "urdf" or key in ROBOT_KEYWORDS:
            raise PlannerError(f"{key!r} describes the robot. Give it to Robot.from_urdf.")
    if start is None:
        raise PlannerError("the request needs 'start'.")
    if keywords.get("steps") is None:
        if goal is None:
            raise PlannerError("the request needs 'goal', or 'steps'.")
    elif goal is not None or keywords.get("via") is not None:
        key = "via" if goal is None else "goal"
        raise PlannerError(f"{key!r} and 'steps' cannot both be given. Make a step of each goal.")


def _start_and_cell(
    reader: JointReader, start: object, goal: object, given: dict[str, Any]
) -> tuple[Array, "Cell | None"]:
    """Read both, and give the reader the robot as the scene poses and loads it.

    They depend on each other: the scene places the locked joints, which the start may name, and
    carried objects are picked up at the start.
    """
    if _SCENE_KEYS.isdisjoint(given) and not changes_scene(given.get("steps")):
        return reader.positions(start, "start"), None
    # Coal and Numba are slow to import.
    from riem_planner.request.scene.frames import SceneFrames
    from riem_planner.request.scene.goal_frames import with_scene_frames
    from riem_planner.request.scene.handling import Cell
    from riem_planner.request.scene.joint_state import posed_by_scene
    from riem_planner.request.scene.reading import attached_name, read_objects, whole_scene

    if "scene" in given:
        given = given | {"scene": whole_scene(given["scene"])}
        reader.robot, reader.warnings = posed_by_scene(reader.robot, given["scene"])
    origin = reader.positions(start, "start")
    frames = SceneFrames(
        reader.robot, whole_scene(given.get("scene", ())), given.get("attached", ()), origin
    )
    reader.robot = with_scene_frames(reader.robot, frames, given | {"goal": goal})
    later = []
    for entry in picks_of(given.get("steps")):
        with suppress(PlannerError):  # it is refused where its step is read
            later.append(attached_name(entry))
    cell = Cell(read_objects(reader.robot, origin, given, later))
    reader.robot = cell.robot
    reader.warnings += dict.fromkeys([*frames.warnings, *cell.warnings])
    return origin, cell


def _without_obstacles(reader: JointReader, scene: Scene) -> Scene:
    if scene.solids or scene.clearance:
        reader.warnings.append(
            "collisions are ignored, so the motion is not checked against the scene's objects, "
            "and keeps no clearance."
        )
    return Scene()
