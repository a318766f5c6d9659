"""What is drawn over the robot and its cell: frames, goals, paths, steps and the closest pair."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.pose import PoseGoal
from riem_planner.model.robot import Robot
from riem_planner.pages.clearance import ClosestPair
from riem_planner.pages.scenery.drawing import (
    Caption,
    Part,
    RigidNode,
    Triad,
    Wire,
    hex_colour,
    polyline,
    shifts,
)
from riem_planner.pages.scenery.skins import ball, solid_skin
from riem_planner.pages.skeleton import body_poses, tip_frame
from riem_planner.paths.tracks import tool_track
from riem_planner.task import Task

FREE, PRESCRIBED = hex_colour("#f07f13"), hex_colour("#1668dc")
"""Of the tool's way where the planner chose it, and where it follows a path."""
FAULT = hex_colour("#e0201b")
_CLOSE = hex_colour("#c2189a")
_MOST_DOTS = 200


def tool_frame(task: Task) -> str:
    """The frame that the goals are given for, or else the arm's tip."""
    goals = [*(step.goal for step in task.steps), *(phase.goal for phase in task.phases)]
    goals = [getattr(goal, "any_of", [goal])[0] for goal in goals]
    named = (frame for goal in goals if (frame := getattr(goal, "frame", None)))
    return next(named, tip_frame(task.robot))


def frame_poses(robot: Robot, name: str, bodies: Array) -> Array:
    """[frame, 4, 4]: where a frame of the robot is, given the bodies' poses."""
    frame = robot.model.frames[robot.frame_id(name)]
    poses = bodies[:, frame.parentJoint] if frame.parentJoint else np.eye(4)[None]
    return np.asarray(poses @ frame.placement.homogeneous)


def frame_nodes(task: Task, bodies: Array, size: float) -> dict[str, RigidNode]:
    """The layer "frames": the tool's, and those that the request names."""
    names = dict.fromkeys([tool_frame(task), *task.robot.description.frames])
    return {
        f"/frames/{index}": RigidNode(
            [
                Triad(np.eye(4), 0.07 * size),
                *[Caption(name, np.array([0.09 * size, 0, 0]))] * (index > 0),
            ],
            frame_poses(task.robot, name, bodies),
        )
        for index, name in enumerate(names)
    }


def waypoint_node(task: Task, index: int, position: Array) -> RigidNode:
    """The name of a waypoint, at its position."""
    name = task.waypoint_name(index).removeprefix("the ").removeprefix("goal of ")
    return RigidNode([Caption(name, np.zeros(3))], shifts(position[None]))


def dots(positions: Iterable[Array], size: float) -> RigidNode:
    """A dot at each waypoint."""
    places = list(dict.fromkeys(tuple(position.round(4)) for position in positions))
    return RigidNode([ball(np.array(place), 0.007 * size, FREE) for place in places[:_MOST_DOTS]])


def asked_poses(task: Task) -> list[pin.SE3 | None]:
    """The tool's pose at each waypoint, where the request alone says it."""
    tool, poses = tool_frame(task), list[pin.SE3 | None]()
    goals = (None, *(phase.goal for phase in task.phases))
    for goal, posture in zip(goals, task.waypoints, strict=True):
        if isinstance(goal, PoseGoal):
            poses.append(pin.SE3(goal.axes, goal.position))
        else:
            poses.append(None if np.isnan(posture).any() else task.robot.frame_pose(posture, tool))
    return poses


def asked_paths(task: Task) -> Iterator[Wire]:
    """The paths of a request that has no plan, where both their ends are known."""
    poses, tool = asked_poses(task), tool_frame(task)
    for phase, start, end in zip(task.phases, poses, poses[1:], strict=False):
        if phase.path is not None and phase.path.frame == tool and start and end:
            with suppress(PlannerError):  # as for an arc through three points in a row
                track = tool_track(phase.path, start, end)
                stations = np.linspace(0, track.edges, max(track.edges, 48) + 1)
                yield Wire(polyline(track.at(stations)[:, :3]), PRESCRIBED, 3.5)


def closest_node(robot: Robot, closest: ClosestPair, size: float) -> RigidNode:
    """A line across the gap, and a ghost of what moves, as it is at that moment."""
    bodies = body_poses(robot, closest.posture[None])[0]
    ghosts = [
        solid_skin(one, (*_CLOSE[:3], 0.18)).placed(bodies[one.body] @ one.placement.homogeneous)
        for one in closest.solids
        if one.body
    ]
    return RigidNode([*ghosts, *gap(closest.points, f"{1e3 * closest.distance:.3g} mm", size)])


def gap(ends: Array, text: str, size: float, colour: tuple[float, ...] = _CLOSE) -> list[Part]:
    """A line between two points, with a dot at each and a caption."""
    balls = [ball(end, 0.005 * size, colour) for end in ends]
    return [*balls, Wire(ends[None], colour, 3.0), Caption(text, ends.mean(axis=0), below=True)]
