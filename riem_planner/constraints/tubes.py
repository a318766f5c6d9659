"""The constraints that keep a motion on one piece of a path. `paths/pieces.py` has the idea.

Each formula is scaled to the range −1 to 1. The distance from the centre is bounded along several
axes, in a box, because that is nearly linear in the joints. Newton's method needs that in a tube as
narrow as 0.1 mm. A narrow tube is the box inside the ball of its tolerance. A wide one is the ball
itself, so that all of it can be used to round a corner.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Excess, ParametricConstraint
from riem_planner.model.robot import Robot
from riem_planner.paths.pieces import DEGREE, OVERLAP, PathPiece
from riem_planner.paths.tracks import POSITION, X_AXIS, Y_AXIS, Z_AXIS, JointTrack, ToolTrack, Track
from riem_planner.signals.bound import Bound
from riem_planner.signals.enclosures import Enclosures
from riem_planner.signals.state import State

_WIDE_METRES, _WIDE_JOINTS = 2e-3, 5e-3
_ALONG = 0.3
"""The share of a narrow tool tube's radius that its box has along the path."""
_BALL = 2
_ONE_SIDED = 3
"""The first formulas have no lower end: the progress at the two ends, and the ball."""


class Tube(ParametricConstraint):
    """What tool tubes and joint tubes share.

    Args:
        groups: for each formula, the index of the tolerance that it belongs to.
        tolerances: the user's, by name; infinite if free.
        widths: what is left of each tolerance for the motion, in its own units; infinite if free.
    """

    name = "path"

    def __init__(
        self, parts: Sequence[Any], groups: list[int], tolerances: dict[str, float], widths: Array
    ) -> None:
        self._ends = np.cumsum([np.size(part) for part in parts])[:-1]
        self.parameters = np.concatenate([np.ravel(part) for part in parts])
        self._groups, self._widths = np.array(groups), widths
        self._tolerances = tolerances

    def measure(self, motion: Enclosures) -> Excess:
        """One entry for each tolerance. The formulas are smooth, so samples bound them."""
        bound = self.bound(motion.measurements.state)
        shares, _, profile = self.excess(motion.of_formula(bound.entries), bound.range)
        groups = [self._groups == index for index in range(len(self._widths))]
        amounts = np.column_stack([shares[:, group].max(axis=1) for group in groups])
        profile = np.stack([profile[..., group].max(axis=2) for group in groups], axis=2)
        return Excess(amounts * self._widths, self._widths, profile)

    def loosened(self, subject: str, value: float) -> tuple[float, str]:
        return 0.1 * value, f"10% more {subject} tolerance on the path"

    def prices(self, slopes: Array) -> Iterator[tuple[str, float, float]]:
        """Each formula falls in proportion to its tolerance, and the ball with its square."""
        slopes = slopes * np.where(np.arange(len(slopes)) == _BALL, 2, 1)
        for group, (name, tolerance) in enumerate(self._tolerances.items()):
            if tolerance < np.inf:
                yield name, tolerance, slopes[self._groups == group].sum() / tolerance

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the {list(self._tolerances)[entry]} tolerance of its path"

    def _bound(self, progress: Any, scale: Any, ball: Any, others: list[Any]) -> Bound:
        least = np.r_[np.full(_ONE_SIDED, -np.inf), np.full(len(others), -1.0)]
        return Bound([-progress * scale, (progress - 1) * scale, ball, *others], least, 1.0)


class ToolTube(Tube):
    """A frame stays within the tolerances of a piece of a line or an arc.

    With the path's axes x, y and the frame's x′, y′, z′: (z′·x, z′·y) has the length sin(tilt), and
    x′·y − y′·x is (1 + cos(tilt)) sin(spin).
    """

    def __init__(self, track: ToolTrack, piece: PathPiece) -> None:
        self._frame, tolerance = track.frame, track.tolerance
        tolerances = {name: getattr(tolerance, name) for name in ("position", "tilt", "spin")}
        widths = radius, tilt, spin = (1 - piece.errors) * [*tolerances.values()]
        wide, across = tolerance.position >= _WIDE_METRES, np.sqrt((1 - _ALONG**2) / 2)
        box = radius * (np.ones(3) if wide else np.array([_ALONG, across, across]))
        axes = _axes_along(piece.coefficients[1:, POSITION].sum(axis=0)) / box[:, None]
        by_tilt = np.sqrt(2) / np.sin(tilt) if tilt < np.inf else 0.0
        by_spin = 1 / ((1 + np.cos(tolerance.tilt)) * np.sin(spin)) if spin < np.inf else 0.0
        parts = (
            [
                piece.direction @ piece.coefficients[0],
                piece.length / OVERLAP,
                wide,
                by_tilt,
                by_spin,
            ],
            [piece.direction[part] for part in (POSITION, X_AXIS, Z_AXIS)],
            axes,
            piece.coefficients[:, POSITION] @ axes.T,
            piece.coefficients[:, X_AXIS],
            piece.coefficients[:, Y_AXIS],
        )
        super().__init__(parts, [0] * 6 + [1, 1, 2], tolerances, widths)

    @property
    def family(self) -> Hashable:
        return ToolTube, self._frame

    def formula(self, state: State, parameters: Any) -> Bound:
        scalars, direction, axes, *polynomials = np.split(parameters, self._ends)
        offset, scale, wide, by_tilt, by_spin = scalars
        frame = state.frame(self._frame)
        position, (x, y, z) = frame.position, frame.rotation.T
        progress = np.concatenate([position, x, z]) @ direction - offset
        centre, wanted_x, wanted_y = (_horner(terms, progress) for terms in polynomials)
        off = axes.reshape(3, 3) @ position - centre
        tilt = (z @ wanted_x) * by_tilt, (z @ wanted_y) * by_tilt
        spin = (x @ wanted_y - y @ wanted_x) * by_spin
        return self._bound(progress, scale, (off @ off) * wide, [*off, *tilt, spin])

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        return f"{value:.3g} {'rad' if entry else 'm'}"


class JointTube(Tube):
    """The joints stay within a distance of a piece of a joint path."""

    def __init__(self, track: JointTrack, piece: PathPiece) -> None:
        radius, wide = track.tolerance * (1 - piece.errors), track.tolerance >= _WIDE_JOINTS
        axes = _axes_along(piece.direction)[1:]  # nothing is off the centre along the chord
        axes /= radius / (1.0 if wide else np.sqrt(max(len(axes), 1)))
        parts = (
            [piece.direction @ piece.coefficients[0], piece.length / OVERLAP, wide],
            piece.direction,
            axes,
            piece.coefficients @ axes.T,
        )
        super().__init__(parts, [0] * (_ONE_SIDED + len(axes)), {"joints": track.tolerance}, radius)

    @property
    def family(self) -> Hashable:
        return JointTube

    def formula(self, state: State, parameters: Any) -> Bound:
        (offset, scale, wide), direction, axes, centre = np.split(parameters, self._ends)
        progress = state.position @ direction - offset
        off = axes.reshape(-1, len(direction)) @ state.position - _horner(centre, progress)
        return self._bound(progress, scale, sum(off * off) * wide, [*off])


def tube(track: Track, piece: PathPiece) -> Tube:
    """The constraint for one piece of a track."""
    if isinstance(track, ToolTrack):
        return ToolTube(track, piece)
    assert isinstance(track, JointTrack)
    return JointTube(track, piece)


def _horner(coefficients: Any, x: Any) -> Any:
    """A polynomial whose values are vectors, from its flat coefficients [power, entry]."""
    *lower, total = coefficients.reshape(DEGREE + 1, -1)
    for term in reversed(lower):
        total = total * x + term
    return total


def _axes_along(vector: Array) -> Array:
    """Rows of an orthonormal basis, of which the first is along a vector, unless that is zero."""
    return np.asarray(np.linalg.svd(vector[None])[2], float)
