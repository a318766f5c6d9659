"""A path as a request gives it. Its two ends come from the waypoints, so it does not hold them."""

from dataclasses import dataclass
from typing import Literal

from riem_planner.arrays import Array


@dataclass(frozen=True)
class PathTolerance:
    """How far the motion may be from its path. An infinite angle leaves that turn free.

    Attributes:
        position: the frame's distance from the path, in m.
        tilt: the angle between its z axis and the path's, in rad.
        spin: the turn about z that is left, in rad.
        joints: the Euclidean distance from a joint path, in rad and m.
    """

    position: float = 1e-4
    tilt: float = 1e-3
    spin: float = 1e-3
    joints: float = 1e-3


@dataclass(frozen=True, eq=False)
class GivenPath:
    """What a phase has to follow from its start to its goal.

    Attributes:
        frame: the frame that follows it; empty for a joint path.
        points: [point, 3] in the root frame, or [point, joint]: those between the two ends.
        rotations: [point, 3, 3] for a line, or None if the points have no orientations.
    """

    kind: Literal["line", "arc", "joints"]
    frame: str
    points: Array
    rotations: Array | None = None
    tolerance: PathTolerance = PathTolerance()
