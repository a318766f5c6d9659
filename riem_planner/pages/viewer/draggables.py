"""The goals and obstacles of a request that can be dragged, and the edits that move them.

An edit changes only the numbers that it has to, and keeps them in the frame that the user chose.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal
from riem_planner.inputs.values import in_degrees
from riem_planner.model.joint_values import JointReader
from riem_planner.pages.scenery.marks import tool_frame
from riem_planner.pages.viewer.paths import with_own_object
from riem_planner.request.goals import read_goal
from riem_planner.request.scene.frames import SceneFrames
from riem_planner.request.scene.objects import read_pose
from riem_planner.request.scene.planning_scene import OCTOMAP
from riem_planner.request.scene.reading import whole_scene
from riem_planner.task import Task

Keys = dict[str, Any]
_Address = tuple[str | int, ...]
NOTHING = "(nothing)"
"""A name that nothing draggable has."""
MOST_ALTERNATIVES = 12
"""Of the poses in an `any_of` or an `all_of`, only the first can be dragged."""
_POSE_JOINTS = 6
"""An arm with fewer joints cannot keep its tool's orientation wherever that is dragged."""
_SHAPE_POSES = ("primitive_poses", "mesh_poses", "subframe_poses")


@dataclass(frozen=True, eq=False)
class Draggable:
    """A goal or an obstacle.

    Attributes:
        origin: the point by which it is held, in the root frame.
        edit: takes a request and a motion of the whole space, in the root frame. It gives a copy of
            the request in which this has moved so, from where it was when it was listed.
        turns: whether it has an orientation.
        solids: an obstacle's shapes.
    """

    origin: Array
    edit: Callable[[Keys, pin.SE3], Keys]
    turns: bool = True
    solids: tuple[Solid, ...] = ()


def draggables(request: Keys, keywords: Keys, task: Task, folder: Path) -> dict[str, Draggable]:
    """By name, the goals first. `keywords` and `task` are what the request was read into."""
    found = dict(_goals(request, task))
    for name, obstacle in _obstacles(keywords, task, folder):
        while name in found or name == NOTHING:
            name += " (obstacle)"
        found[name] = obstacle
    return found


def _goals(request: Keys, task: Task) -> Iterator[tuple[str, Draggable]]:
    """A goal with `by` is not among them, since it follows the one before."""
    reader = JointReader(task.robot, in_degrees(request.get("units")))
    reader.start = task.start
    for name, address, given in _stated_goals(request):
        goal = read_goal(reader, given, name, free=True)
        if isinstance(goal, PoseGoal):
            base = given.get("relative_to") or task.robot.description.root
            frame, turns = task.robot.frame_pose(task.start, base), goal.rotation is not None
            pose = pin.SE3(goal.axes, goal.position)
        elif isinstance(goal, JointGoal) and not np.isnan(goal.positions).any():
            pose = task.robot.frame_pose(goal.positions, tool_frame(task))
            frame, turns = pin.SE3.Identity(), len(task.start) >= _POSE_JOINTS
            given = {"frame": tool_frame(task), "position": None}
            given |= {"rpy": _rpy(pose.rotation)} if turns else {}
        else:
            continue
        edit = partial(_with_goal, address, given, frame, pose, turns)
        yield name, Draggable(pose.translation.copy(), edit, turns)


def _stated_goals(request: Keys) -> Iterator[tuple[str, _Address, Any]]:
    """Each goal's name, where it is in the request, and its keys."""
    found: list[tuple[str, _Address, Any]] = [("the goal", ("goal",), request.get("goal"))]
    for index, point in enumerate(request.get("via") or ()):
        found.append((f"via point {index + 1}", ("via", index), point))
    for index, step in enumerate(request.get("steps") or ()):
        found.append((f"the goal of step {index + 1}", ("steps", index, "goal"), step.get("goal")))
    for name, address, given in found:
        kinds = [key for key in ("any_of", "all_of") if isinstance(given, Mapping) and key in given]
        if kinds:
            for index, entry in enumerate(given[kinds[0]][:MOST_ALTERNATIVES]):
                yield f"{name}, {kinds[0]}[{index}]", (*address, kinds[0], index), entry
        elif given is not None:
            yield name, address, given


def _with_goal(
    address: _Address,
    given: Keys,
    frame: pin.SE3,
    pose: pin.SE3,
    turns: bool,
    request: Keys,
    motion: pin.SE3,
) -> Keys:
    moved = _restated(given, frame.actInv(motion * pose), turns and _is_turn(motion))
    return _replaced(request, address, moved)  # type: ignore[no-any-return]


def _obstacles(keywords: Keys, task: Task, folder: Path) -> Iterator[tuple[str, Draggable]]:
    """Those that stand in the scene at the start, but for a planning scene's own octomap."""
    robot, stated = task.robot, whole_scene(keywords.get("scene", ()))
    frames = SceneFrames(robot, stated, keywords.get("attached", ()), task.start)

    def placed(name: str) -> pin.SE3:
        found = frames.find(name or robot.description.root)
        return robot.frame_pose(task.start, found.link) * found.placement

    standing: dict[str, list[Solid]] = {}
    for solid in task.scene.solids:
        if not solid.body and solid.link != OCTOMAP:
            standing.setdefault(solid.link, []).append(solid)
    for index, item in enumerate(stated.objects):
        if solids := standing.get(name := str(item["id"])):
            corners = np.vstack([solid.bounds for solid in solids])
            frame = placed(str((item.get("header") or {}).get("frame_id") or ""))
            # An object with one shape and no pose has that shape's frame, which has to stay so.
            by_shape = not placed(name).isApprox(frame * read_pose(item.get("pose") or {}), 1e-9)
            edit = partial(_with_obstacle, index, item, frame, by_shape, folder)
            middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
            yield name, Draggable(middle, edit, solids=tuple(solids))


def _with_obstacle(
    index: int,
    item: Keys,
    frame: pin.SE3,
    by_shape: bool,
    folder: Path,
    request: Keys,
    motion: pin.SE3,
) -> Keys:
    def moved(given: Any) -> Keys:
        pose = frame.actInv(motion * frame * read_pose(given or {}))
        return _restated(given or {}, pose, _is_turn(motion))

    changes: Keys = {"pose": moved(item.get("pose"))}
    if by_shape:
        changes = {key: [*map(moved, item[key])] for key in _SHAPE_POSES if item.get(key)}
    request, index = with_own_object(request, folder, index)
    address: _Address = ("scene",)
    entry = request["scene"]
    for key in ("world", "collision_objects"):
        if isinstance(entry, Mapping) and key in entry:
            address, entry = (*address, key), entry[key]
    if isinstance(entry, list) and index < len(entry):  # a scene may also be one object alone
        address, entry = (*address, index), entry[index]
    if not isinstance(entry, Mapping) or entry.get("id") != item["id"]:
        raise PlannerError("the scene's file has changed since it was drawn.")
    return _replaced(request, address, {**entry, **changes})  # type: ignore[no-any-return]


def _restated(given: Mapping[str, Any], pose: pin.SE3, turned: bool) -> Keys:
    """A pose's keys with new numbers, in the forms that they had."""
    keys = {**given, "position": _like(given.get("position"), pose.translation, "xyz", 5)}
    if turned and given.get("orientation") is not None:
        keys["orientation"] = _like(given["orientation"], pin.SE3ToXYZQUAT(pose)[3:], "xyzw", 7)
    elif turned:
        keys["rpy"] = _rpy(pose.rotation)
    return keys


def _like(given: object, values: Array, names: str, decimals: int) -> Any:
    numbers = (values.round(decimals) + 0.0).tolist()
    return dict(zip(names, numbers, strict=True)) if isinstance(given, Mapping) else numbers


def _rpy(rotation: Array) -> list[str]:
    """With their unit, so that the request's `units` do not matter."""
    angles = np.degrees(pin.rpy.matrixToRpy(rotation)).round(4) + 0.0
    return [f"{angle:.7g} deg" for angle in angles]


def _is_turn(motion: pin.SE3) -> bool:
    return not np.allclose(motion.rotation, np.eye(3), rtol=0, atol=1e-6)


def _replaced(whole: Any, address: _Address, value: Any) -> Any:
    """A copy with one value changed. What YAML's aliases share with it stays as it was."""
    if not address:
        return value
    copy = whole.copy()
    copy[address[0]] = _replaced(whole[address[0]], address[1:], value)
    return copy
