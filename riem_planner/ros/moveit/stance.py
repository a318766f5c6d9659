"""A RobotState's joints, and where every frame is when the robot stands like that."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, suggestion
from riem_planner.model.description import NamedFrame
from riem_planner.model.robot import Robot
from riem_planner.request.scene.frames import SceneFrames
from riem_planner.request.scene.planning_scene import PlanningScene
from riem_planner.ros.moveit.codes import Codes, Refusal, refusing
from riem_planner.ros.moveit.poses import placement_of

Tie = tuple[str, str, pin.SE3]
"""Two frames that never move against each other, and the pose of the second in the first."""


def stated_joints(
    state: Any, robot: Robot, foreign: Collection[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """The positions and the velocities that a RobotState gives, of joints that mimic none.

    Clients pass on whole joint states, so the `foreign` names of other robots' joints may occur.
    """
    message, joints = state.joint_state, robot.description.joints
    names = list(message.name)
    with refusing(Codes.INVALID_ROBOT_STATE, "the robot state"):
        if len(message.position) != len(names) or len(message.velocity) not in (0, len(names)):
            raise PlannerError("give one position for each name, and one velocity each or none.")
        if len(set(names)) < len(names):
            raise PlannerError("it names a joint twice.")
        for move in state.multi_dof_joint_state.transforms:
            if not placement_of(move).isIdentity(1e-9):
                raise PlannerError("multi_dof_joint_state moves the base, which is not supported.")
        positions, implied = {}, {}
        for name, position in zip(names, message.position, strict=True):
            if name not in joints and name in foreign:
                continue
            joint = joints[choice(name, joints, "joint")]
            if joint.mimic and joint.mimic.multiplier and math.isfinite(position):
                implied[joint.mimic.leader] = (
                    position - joint.mimic.offset
                ) / joint.mimic.multiplier
            elif joint.kind != "fixed" and not joint.mimic:
                if not math.isfinite(position):
                    raise PlannerError(f"the position of {name!r} is {position}.")
                positions[name] = position
    speeds = zip(names, message.velocity, strict=False)
    return implied | positions, {n: v for n, v in speeds if n in positions and math.isfinite(v)}


class Stance:
    """Places the frames of the robot, of the objects and of fixed transforms.

    Args:
        positions: joint → position. A joint may be missing, until a pose depends on it.
        ties: lists of fixed transforms. Where two lists place a frame, the earlier one counts.
    """

    def __init__(
        self,
        robot: Robot,
        positions: Mapping[str, float],
        objects: Objects,
        ties: Sequence[Iterable[Tie]] = (),
    ) -> None:
        self.robot, self.positions, self._objects, self._ties = robot, positions, objects, ties
        self._carriers = {joint.child: joint for joint in robot.description.joints.values()}

    def position(self, name: str) -> float:
        """Of a joint that moves, in rad or m."""
        joint = self.robot.description.joints[name]
        if joint.mimic and name not in self.robot.tree.selection.given:
            return joint.mimic.multiplier * self.position(joint.mimic.leader) + joint.mimic.offset
        if name not in self.positions:
            raise Refusal(
                f"joint_states has given no recent position for {name}, and the request has none. "
                "Check the robot's driver and its names.",
                Codes.ROBOT_STATE_STALE,
            )
        return self.positions[name]

    def find(self, name: str) -> NamedFrame:
        """The link to which a frame is fixed, and its pose there. No name means the root link."""
        description, name = self.robot.description, name.removeprefix("/")
        if name in description.links:
            return NamedFrame(name)
        if not name:
            for outer in self.robot.semantics.outer:
                if not self._fixed[outer].placement.isIdentity(1e-9):
                    raise Refusal(
                        f"there is no frame_id, and {outer!r} is not at {description.root!r}. "
                        "Name one of the two.",
                        Codes.FRAME_TRANSFORM_FAILURE,
                    )
            return NamedFrame(description.root)
        if name not in self.robot.tree.frames and self._of_objects.owner(name):
            with refusing(Codes.FRAME_TRANSFORM_FAILURE):
                found = self._of_objects.find(name)
            base = description.link_of(found.link)
            return NamedFrame(base.link, base.placement * found.placement)
        if name not in self._fixed:
            known = [*self._fixed, *self._objects.standing, *self._objects.carried]
            raise Refusal(
                f"the frame {name!r} is none of the robot's, the scene's or tf_static's. "
                + suggestion(name, known),
                Codes.FRAME_TRANSFORM_FAILURE,
            )
        return self._fixed[name]

    def pose(self, frame: str | NamedFrame) -> pin.SE3:
        """In the root link's frame."""
        found = self.find(frame) if isinstance(frame, str) else frame
        link, pose = found.link, found.placement
        while joint := self._carriers.get(link):
            if joint.kind != "fixed":
                moved, still = joint.axis * self.position(joint.name), np.zeros(3)
                pose = (
                    pin.exp6(np.r_[still, moved] if joint.angular else np.r_[moved, still]) * pose
                )
            link, pose = joint.parent, joint.placement * pose
        return pose

    def pose_in(self, link: str, frame: str) -> pin.SE3:
        """A frame's pose in a link's. It needs no joint's position if it is fixed to that link."""
        found = self.find(frame)
        return found.placement if found.link == link else self.pose(link).actInv(self.pose(found))

    @cached_property
    def _of_objects(self) -> SceneFrames:
        objects = self._objects
        standing = PlanningScene(
            objects=[*objects.fixed.objects.values(), *objects.standing.values()]
        )
        still = np.zeros(len(self.robot.joint_names))
        return SceneFrames(self.robot, standing, list(objects.carried.values()), still)

    @cached_property
    def _fixed(self) -> dict[str, NamedFrame]:
        """A virtual joint's frame is at the root link, unless a transform puts it elsewhere."""
        description, outer = self.robot.description, self.robot.semantics.outer
        known = {n: description.link_of(n) for n in self.robot.tree.frames if n not in outer}
        ties: list[Tie] = []
        for more in self._ties:
            ties += more
            _spread(known, ties)
        for name in outer:
            known.setdefault(name, NamedFrame(description.root))
        _spread(known, ties)
        return known


def _spread(known: dict[str, NamedFrame], ties: Sequence[Tie]) -> None:
    """Add every frame that is tied to a known one."""
    count = 0
    while count < len(known):
        count = len(known)
        for first, second, pose in ties:
            if first in known and second not in known:
                known[second] = NamedFrame(known[first].link, known[first].placement * pose)
            elif second in known and first not in known:
                placement = known[second].placement * pose.inverse()
                known[first] = NamedFrame(known[second].link, placement)
