"""The planner ids PTP, LIN and CIRC, as the Pilz planner's requests state them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pinocchio as pin
from shape_msgs.msg import SolidPrimitive

from riem_planner.arrays import Array
from riem_planner.checking.postures import postures_for
from riem_planner.constraints.constraint import Constraint
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.model.relocking import with_frames
from riem_planner.model.robot import Robot
from riem_planner.request.scene.frames import pose_keys
from riem_planner.request.scene.objects import read_pose
from riem_planner.ros.moveit.codes import Codes, refusing
from riem_planner.ros.moveit.conditions import TIGHT, JointRange, PointInside, TurnWithin
from riem_planner.ros.moveit.motion_request import Keywords
from riem_planner.ros.moveit.poses import goes_nowhere, placement_of
from riem_planner.ros.moveit.regions import as_goal
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State

RADIUS_TOLERANCE = 1e-2
"""In m: by how much the ends' distances from a `center` may differ, as in the Pilz planner."""


@dataclass(frozen=True, eq=False)
class CartesianLimit(Constraint):
    """The size of a frame's `velocity`, `acceleration` or `angular_velocity` has a limit."""

    frame: str
    rate: str
    limit: float

    name = "cartesian"

    def bound(self, state: State) -> Bound:
        rate = getattr(state.frame(self.frame), self.rate)
        return Bound(rate @ rate, most=self.limit**2)

    def reading(self, values: Array) -> Array:
        return np.sqrt(np.maximum(values, 0.0))

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the Cartesian limit on the {self.rate.replace('_', ' ')} of {self.frame!r}"


def add_command(
    keywords: Keywords,
    command: str,
    request: Any,
    tip: Callable[[], str],
    limits: Mapping[str, float],
) -> None:
    """Add a request's goal and path. Like the Pilz planner, it aims at the middle of the goal.

    Args:
        tip: gives the group's last link.
        limits: see `MoveItConfig.cartesian_limits`.
    """
    given, via = keywords.given, request.path_constraints
    with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "goal_constraints"):
        if len(request.goal_constraints) != 1:
            raise PlannerError(f"{command} needs exactly one.")
        frame, given["goal"] = _goal(keywords, command, request.goal_constraints[0])
    if command == "CIRC":
        with refusing(Codes.INVALID_MOTION_PLAN, "path_constraints"):
            _check_arc(via)
            frame = frame or keywords.frame(via.position_constraints[0].link_name)
            through = _arc_point(keywords, via, frame)
        given["path"] = {"type": "arc", "frame": frame, "through": through.tolist()}
    else:
        keywords.add_path_constraints(via)
    if command == "PTP":
        given["goal"] = JointGoal(_nearest_posture(keywords)) if frame else given["goal"]
        if not _is_there(keywords):
            given["path"] = {"type": "joints"}
        return
    frame = frame or keywords.frame(tip())
    if command == "LIN" and not _is_there(keywords):
        given["path"] = {"type": "line", "frame": frame}
    for rate, limit in limits.items():
        scaling = given.get(
            "acceleration_scaling" if rate == "acceleration" else "velocity_scaling"
        )
        given["keep"].append(CartesianLimit(frame, rate, limit * (scaling or 1.0)))


def _goal(keywords: Keywords, command: str, message: Any) -> tuple[str, Any]:
    """The frame that has a pose to reach, or none for joint positions; and the goal."""
    robot = keywords.robot
    for constraint in message.position_constraints:
        region = constraint.constraint_region
        if len(region.primitive_poses) == 1 and not region.primitives:  # Pilz reads only the pose
            region.primitives = [SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[0.0])]
    conditions, *others = keywords.reader.alternatives(message)
    ranges = [one for one in conditions if isinstance(one, JointRange)]
    if ranges and ranges == conditions:
        middles = [replace(one, half=min(one.half, TIGHT)) for one in ranges]
        fixed = as_goal(robot, middles).joints(len(robot.joint_names))
        return "", JointGoal(np.where(np.isnan(fixed), keywords.situation.start, fixed))
    match conditions:
        case [PointInside() as point, TurnWithin() as turn] if (
            point.name == turn.name and point.kind != "hull" and not others
        ):
            pose_of = keywords.situation.snapshot.stance.pose
            targets = (one.target for one in (point, turn))
            there, turned = (pose_of(one) if one.link else one.placement for one in targets)
            frame = keywords.named(point.frame, point.name)
            return frame, {"frame": frame, **pose_keys(pin.SE3(turned.rotation, there.translation))}
    raise PlannerError(
        f"{command} needs joint constraints alone, or one position and one orientation of one link "
        "that the group moves."
    )


def _is_there(keywords: Keywords) -> bool:
    """Whether the goal is so near the start that there is no path between them."""
    goal, start = keywords.given["goal"], keywords.situation.start
    if isinstance(goal, JointGoal):
        return bool(np.linalg.norm(goal.positions - start) <= TIGHT)
    target = read_pose({key: goal[key] for key in ("position", "orientation")})
    return goes_nowhere(_with_frames(keywords).frame_pose(start, goal["frame"]), target)


def _nearest_posture(keywords: Keywords) -> Array:
    situation, given = keywords.situation, keywords.given
    keys = {**situation.scene_keys(), "keep": given["keep"]}
    robot = _with_frames(keywords)
    return np.asarray(postures_for(robot, given["goal"], situation.start.tolist(), keys)[0])


def _with_frames(keywords: Keywords) -> Robot:
    return with_frames(keywords.robot, keywords.given["frames"], False)


def _check_arc(via: Any) -> None:
    if via.name not in ("interim", "center"):
        raise PlannerError("CIRC needs the name 'interim' or 'center'.")
    others = via.joint_constraints or via.orientation_constraints or via.visibility_constraints
    counts = [len(one.constraint_region.primitive_poses) for one in via.position_constraints]
    if others or counts != [1]:
        raise PlannerError("CIRC needs one position constraint with one primitive pose, no more.")


def _arc_point(keywords: Keywords, via: Any, frame: str) -> Array:
    """[3]: a point on the arc, between its ends."""
    (constraint,), situation = via.position_constraints, keywords.situation
    stated = placement_of(constraint.constraint_region.primitive_poses[0])
    point = situation.snapshot.stance.pose(constraint.header.frame_id).act(stated.translation)
    if via.name == "interim":
        return np.asarray(point)
    pose_at, goal = partial(_with_frames(keywords).frame_pose, frame=frame), keywords.given["goal"]
    end = pose_at(goal.positions).translation if isinstance(goal, JointGoal) else goal["position"]
    arms = np.array([pose_at(situation.start).translation, end]) - point
    radii = np.linalg.norm(arms, axis=1)
    if abs(radii[0] - radii[1]) > RADIUS_TOLERANCE:
        raise PlannerError(
            f"the start is {radii[0]:.4g} m from the center, and the goal {radii[1]:.4g} m."
        )
    if np.linalg.norm(np.cross(*arms)) <= 1e-5 * math.prod(radii):
        raise PlannerError("the start, the center and the goal are in line. Give an 'interim'.")
    middle = (arms / radii[:, None]).sum(axis=0)
    return np.asarray(point + middle * radii.mean() / np.linalg.norm(middle))
