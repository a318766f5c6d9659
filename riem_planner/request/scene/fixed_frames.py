"""The frames of a planning scene's `fixed_frame_transforms`."""

from collections import defaultdict
from collections.abc import Sequence

import pinocchio as pin

from riem_planner.model.description import NamedFrame
from riem_planner.model.robot import Robot

StatedTransform = tuple[str, str, pin.SE3]
"""An entry's `header.frame_id`, `child_frame_id` and `transform`."""
_SAME = 1e-6


class FixedFrames:
    """Ties the frames that the transforms name to the robot's.

    MoveIt writes its planning frame as the child, and the pose of the header's frame in it. Any
    other entry is read as tf does: it is the pose of the child in the header's frame.

    Attributes:
        placed: Name → the robot's frame to which it is fixed, and its pose there.
        warnings: About the transforms that do not apply.
    """

    def __init__(self, robot: Robot, transforms: Sequence[StatedTransform]) -> None:
        root, own = robot.description.root, robot.tree.frames
        # A scene that MoveIt saves has the transform from its planning frame to itself.
        marked = [child for header, child, _ in transforms if header == child]
        planning = {root, *robot.semantics.outer, *marked}
        self._reversed = {
            header: child
            for header, child, pose in transforms
            if child in planning and not marked and not pose.isIdentity(_SAME)
        }
        edges = [
            (child, header, pose) if child in planning else (header, child, pose)
            for header, child, pose in transforms
            if header and header != child
        ]
        neighbours = defaultdict(list)
        for parent, child, pose in edges:
            neighbours[parent].append((child, pose))
            if child not in own or not robot.tree.body_of(child):  # else it is only a snapshot
                neighbours[child].append((parent, pose.inverse()))
        known = {name: NamedFrame(name) for name in own} if transforms else {}
        waiting = list(known)
        for name in waiting:
            for other, pose in neighbours[name]:
                if other not in known:
                    known[other] = NamedFrame(known[name].link, known[name].placement * pose)
                    waiting.append(other)
        self.placed = {name: frame for name, frame in known.items() if name not in own}

        def in_root(name: str) -> pin.SE3 | None:
            if name not in known or robot.tree.body_of(known[name].link):
                return None
            return robot.model.frames[own[known[name].link]].placement * known[name].placement

        self.warnings = []
        for parent, child, pose in edges:
            first, second = in_root(parent), in_root(child)
            if first is not None and second is not None:
                cause = "" if (first * pose).isApprox(second, _SAME) else "contradicts the others"
            else:
                cause = "is not tied to the robot" * (parent not in known)
            if cause and not (parent not in known and pose.isIdentity(_SAME)):
                self.warnings.append(
                    f"the scene's transform between {parent!r} and {child!r} {cause}, and is not "
                    "applied."
                )
        self.warnings += [
            f"the scene's planning frame {name!r} is not at {root!r}. An object with no frame, "
            f"and gravity, are taken in {root!r}."
            for name in marked
            if (pose := in_root(name)) is not None and not pose.isIdentity(_SAME)
        ]

    def doubts(self, name: str) -> list[str]:
        """Warn of a frame whose entry may have been written in tf's direction."""
        if name not in self._reversed:
            return []
        return [
            f"the scene's transform is read as MoveIt does: as the pose of {name!r} in "
            f"{self._reversed[name]!r}. If the opposite was meant, as in tf, invert it."
        ]
