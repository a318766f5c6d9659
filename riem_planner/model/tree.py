"""The Pinocchio model of a description, with one coordinate per moving joint."""

import threading

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.inputs.values import frozen
from riem_planner.model.description import Description, Joint, NamedFrame
from riem_planner.model.selection import Selection


class Tree:
    """What a robot shares with its copies that differ in payload or friction.

    Locked joints are welded, continuous joints are plain revolute ones, and mimic joints are
    ordinary joints: the model's configuration is `coupling @ q + offset`.
    """

    def __init__(self, description: Description, selection: Selection) -> None:
        self.description, self.selection = description, selection
        self.model = pin.Model()
        self.model.name = description.name
        self.model.gravity = pin.Motion(np.array(description.gravity), np.zeros(3))
        self.frames: dict[str, int] = {}
        """The index of each link's frame, each joint's not named like a link, and named ones."""
        self._add_link(description.root, 0, pin.SE3.Identity(), 0)
        for joint in description.joints.values():
            self._add_joint(joint)
        for name, frame in description.frames.items():
            self._add_frame(name, frame)
        rules = selection.moving.values()
        self.coupling: Array = frozen(
            [
                [rule.multiplier * (rule.leader == name) for name in selection.planned]
                for rule in rules
            ]
        )
        self.offset: Array = frozen([rule.offset for rule in rules])
        moving = range(1, self.model.njoints)
        supports = [set(self.model.supports[joint]) for joint in moving]
        self.carries: Array = frozen([[joint in path for path in supports] for joint in moving])
        """[i, b] is 1 if the model's i-th coordinate moves the body of its b-th."""
        self._scratch = threading.local()

    @property
    def data(self) -> pin.Data:
        """This thread's workspace for Pinocchio's algorithms."""
        if not hasattr(self._scratch, "data"):
            self._scratch.data = self.model.createData()
        return self._scratch.data

    def body_of(self, link: str) -> int:
        """The model's joint to which a link is rigidly attached; 0 for the fixed base."""
        return int(self.model.frames[self.frames[link]].parentJoint)

    def __getstate__(self) -> tuple[Description, Selection]:
        return self.description, self.selection

    def __setstate__(self, state: tuple[Description, Selection]) -> None:
        Tree.__init__(self, *state)

    def _add_joint(self, joint: Joint) -> None:
        previous = self.frames[joint.parent]
        parent = self.model.frames[previous]
        body, placement = parent.parentJoint, parent.placement * joint.placement
        kind = pin.FrameType.FIXED_JOINT
        if joint.name in self.selection.moving:
            body = self.model.addJoint(body, _joint_model(joint), placement, joint.name)
            placement, kind = pin.SE3.Identity(), pin.FrameType.JOINT
        elif joint.name in self.selection.locked:
            placement = placement * _displacement(joint, self.selection.locked[joint.name])
        if joint.name not in self.description.links:
            previous = self.model.addFrame(pin.Frame(joint.name, body, previous, placement, kind))
            self.frames[joint.name] = previous
        self._add_link(joint.child, body, placement, previous)

    def _add_frame(self, name: str, frame: NamedFrame) -> None:
        previous = self.frames[frame.link]
        link = self.model.frames[previous]
        placement, kind = link.placement * frame.placement, pin.FrameType.OP_FRAME
        added = pin.Frame(name, link.parentJoint, previous, placement, kind)
        self.frames[name] = self.model.addFrame(added)

    def _add_link(self, name: str, body: int, placement: pin.SE3, previous: int) -> None:
        self.model.appendBodyToJoint(body, self.description.links[name].inertia, placement)
        frame = pin.Frame(name, body, previous, placement, pin.FrameType.BODY)
        self.frames[name] = self.model.addFrame(frame)


def _joint_model(joint: Joint) -> pin.JointModel:
    for letter, axis in zip("XYZ", np.eye(3), strict=True):
        if np.array_equal(joint.axis, axis):
            return getattr(pin, f"JointModel{'R' if joint.angular else 'P'}{letter}")()
    unaligned = (
        pin.JointModelRevoluteUnaligned if joint.angular else pin.JointModelPrismaticUnaligned
    )
    return unaligned(*joint.axis)


def _displacement(joint: Joint, position: float) -> pin.SE3:
    if joint.angular:
        return pin.SE3(pin.exp3(joint.axis * position), np.zeros(3))
    return pin.SE3(np.eye(3), joint.axis * position)
