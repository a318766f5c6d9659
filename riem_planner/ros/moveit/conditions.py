"""What one of MoveIt's constraints asks of a posture: as formulas, and as MoveIt measures it.

Each condition has `entries`, for the solver and the verifier, and `excess`, by Pinocchio alone.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin
from numpy.polynomial import Chebyshev, Polynomial

from riem_planner.arrays import Array
from riem_planner.model.description import NamedFrame
from riem_planner.signals.state import State

TIGHT = 1.000001e-3
"""A goal aims at the middle of a range whose half width is at most this, in m or rad."""
FREE_TURN = 3.14
"""From this tolerance on, in rad, a turn is free. People write π in that way."""
_INSET = 1e-5
"""A goal's formula ends this far within its range, so that the solver's rounding stays inside."""
_TINY = 1e-9
_ANGLE_BY_SINE = (
    Chebyshev.interpolate(lambda w: 2 * np.arccos(w) / np.sqrt(1 - w**2), 10, (0, 1))
    .convert(kind=Polynomial)
    .coef.tolist()
)
"""θ / sin(θ/2) as a polynomial of cos(θ/2), to within 1e-7. It is smooth at θ = 0."""


class Bounded(NamedTuple):
    """least ≤ formula ≤ most, in m or rad.

    Attributes:
        slack: by how much an equation may be missed.
        squared: whether the formula is a size's square, over twice the size that is allowed.
    """

    formula: Any
    least: float
    most: float
    slack: float = 0.0
    squared: bool = False

    def beyond(self, amount: float) -> float:
        """By how much the size is too large, if the formula is so by this much."""
        if not self.squared:
            return amount
        return math.sqrt(max(4 * self.most * (self.most + amount), 0.0)) - 2 * self.most


class Placed(NamedTuple):
    """A posture, as a way to each link's pose in the root frame and to each joint's position."""

    pose: Callable[[str], pin.SE3]
    position: Callable[[str], float]


def _within(formula: Any, half: float, goal: bool) -> Bounded:
    if goal and half <= TIGHT:
        return Bounded(formula, 0.0, 0.0, half)
    return Bounded(formula, _INSET * goal - half, half - _INSET * goal)


def _size_within(squared: Any, most: float, goal: bool) -> Bounded:
    """Scaled so that at the end of its range it changes as fast as the size."""
    most -= _INSET * goal
    return Bounded(squared / (2 * most), -math.inf, most / 2, squared=True)


@dataclass(frozen=True, eq=False)
class JointRange:
    """A joint is within `half` of `middle`; a `continuous` one give or take whole turns."""

    joint: str
    middle: float
    half: float
    continuous: bool

    @property
    def subject(self) -> str:
        return f"joint {self.joint!r}"

    def entries(self, state: State, goal: bool) -> Iterator[Bounded]:
        offset = state.position[state.robot.joint_names.index(self.joint)] - self.middle
        if not self.continuous:
            yield _within(offset, self.half, goal)
        elif self.half < FREE_TURN:
            half = self.half - _INSET * goal
            slope = math.sin(min(half, math.pi / 2))
            yield Bounded((1 - np.cos(offset)) / slope, -math.inf, (1 - math.cos(half)) / slope)

    def excess(self, placed: Placed) -> float:
        offset = placed.position(self.joint) - self.middle
        return abs(math.remainder(offset, math.tau) if self.continuous else offset) - self.half


@dataclass(frozen=True, eq=False)
class _OfAFrame:
    """`frame` is on the arm. `target` is on another link, or with no link in the root frame."""

    name: str
    frame: NamedFrame
    target: NamedFrame

    def _pose(self, placed: Placed) -> pin.SE3:
        """The frame's, as seen from the target."""
        base = placed.pose(self.target.link) if self.target.link else pin.SE3.Identity()
        actual = placed.pose(self.frame.link) * self.frame.placement
        return (base * self.target.placement).actInv(actual)

    def _target_axes(self, state: State) -> Any:
        own = self.target.placement.rotation
        return _axes(state, self.target) if self.target.link else own


def _axes(state: State, frame: NamedFrame) -> Any:
    link = state.frame(frame.link)
    return np.column_stack([link.direction(axis) for axis in frame.placement.rotation.T])


@dataclass(frozen=True, eq=False)
class PointInside(_OfAFrame):
    """The frame's origin is within a shape, which is centred on the target.

    Attributes:
        kind: "box", "sphere", "cylinder" or "hull".
        sizes: a box's half sides; a radius; a half height and a radius; or [face, 4], a hull's
            outward normals and offsets, which are negative inside.
    """

    kind: str
    sizes: Array

    @property
    def subject(self) -> str:
        return f"the position of {self.name!r}"

    @property
    def is_tight(self) -> bool:
        return self.kind != "hull" and bool(self.sizes.max() <= TIGHT)

    def entries(self, state: State, goal: bool) -> Iterator[Bounded]:
        origin = self.target.placement.translation
        if self.target.link:
            origin = state.frame(self.target.link).point(origin)
        point = state.frame(self.frame.link).point(self.frame.placement.translation)
        point = (point - origin) @ self._target_axes(state)
        if self.kind == "hull":
            for *normal, offset in self.sizes.tolist():
                yield Bounded(point @ np.array(normal), -math.inf, -offset - _INSET * goal)
        elif self.kind == "box":
            yield from (_within(*pair, goal) for pair in zip(point, self.sizes, strict=True))
        else:
            if self.kind == "cylinder":
                yield _within(point[2], self.sizes[0], goal)
            round_part, radius = point[: 2 if self.kind == "cylinder" else 3], self.sizes[-1]
            if goal and radius <= TIGHT:
                yield from (_within(entry, radius, goal) for entry in round_part)
            else:
                yield _size_within(round_part @ round_part, radius, goal)

    def excess(self, placed: Placed) -> float:
        point, sizes = self._pose(placed).translation, self.sizes
        if self.kind == "hull":
            return float((sizes @ np.r_[point, 1]).max())
        if self.kind == "cylinder":
            return float(max(abs(point[2]) - sizes[0], np.linalg.norm(point[:2]) - sizes[1]))
        return float(((abs(point) if self.kind == "box" else np.linalg.norm(point)) - sizes).max())


@dataclass(frozen=True, eq=False)
class TurnWithin(_OfAFrame):
    """The frame's turn from the target is within a tolerance about each axis.

    Attributes:
        tolerances: [3], in rad.
        axes: None if they are for intrinsic Euler angles x, y, z. Otherwise they are for the
            rotation vector along the header's axes, and this [3, 3] is the target's turn there.
    """

    tolerances: Array
    axes: Array | None

    @property
    def subject(self) -> str:
        return f"the orientation of {self.name!r}"

    @property
    def is_tight(self) -> bool:
        return bool(self.tolerances.max() <= TIGHT)

    def entries(self, state: State, goal: bool) -> Iterator[Bounded]:
        turn = self._target_axes(state).T @ _axes(state, self.frame)
        if self.axes is None:
            return self._of_euler_angles(turn, goal)
        return self._of_rotation_vector(self.axes @ turn @ self.axes.T, goal)

    def excess(self, placed: Placed) -> float:
        turn = self._pose(placed).rotation
        if self.axes is not None:
            angles = self.axes @ pin.log3(turn)
        else:
            x, z = np.arctan2([-turn[1, 2], -turn[0, 1]], [turn[2, 2], turn[0, 0]])
            angles = np.array([x, math.asin(np.clip(turn[0, 2], -1, 1)), z])
        return float(
            (abs(angles) - np.where(self.tolerances < FREE_TURN, self.tolerances, 4)).max()
        )

    def _of_euler_angles(self, turn: Any, goal: bool) -> Iterator[Bounded]:
        """The sines and the cosines of x and z are entries of the matrix, times cos y."""
        about_x, about_y, about_z = self.tolerances.tolist()
        if about_y < math.pi / 2:
            yield _within(turn[0, 2], math.sin(about_y), goal)
        pairs = ((turn[1, 2], turn[2, 2], about_x), (turn[0, 1], turn[0, 0], about_z))
        for sine, cosine, most in pairs:
            inner = most - _INSET * goal
            if goal and most <= TIGHT:
                yield Bounded(sine, 0.0, 0.0, most)
                yield Bounded(cosine, 0.0, math.inf)
            elif most <= math.pi / 2:
                for side in (sine, -sine):
                    beyond = side * math.cos(inner) - cosine * math.sin(inner)
                    yield Bounded(beyond + inner, -math.inf, inner)
            elif most < FREE_TURN:
                level = (1 + _TINY - turn[0, 2] ** 2) ** -0.5
                yield Bounded(1 - cosine * level, -math.inf, 1 - math.cos(inner))

    def _of_rotation_vector(self, turn: Any, goal: bool) -> Iterator[Bounded]:
        """With the angle θ and the axis n, the matrix's skew part is n sin θ.

        That vanishes at a half turn too. So if the tolerances allow one, the squares are bounded
        instead: the diagonal less cos θ is n² (1 − cos θ), and 1 − cos θ is 2 sin²(θ/2).
        """
        trace = turn[0, 0] + turn[1, 1] + turn[2, 2]
        half_cosine, factor = 0.5 * (1 + _TINY + trace) ** 0.5, 0.0
        for coefficient in _ANGLE_BY_SINE[::-1]:
            factor = factor * half_cosine + coefficient
        limited = [(axis, most) for axis, most in enumerate(self.tolerances) if most < FREE_TURN]
        if np.linalg.norm(self.tolerances) > 3 and self.tolerances.min() > TIGHT:
            for axis, most in limited:
                squared = (turn[axis, axis] - (trace - 1) / 2) * factor**2 / 2
                yield _size_within(squared, most, goal)
            return
        for axis, most in limited:
            skew = turn[axis - 1, axis - 2] - turn[axis - 2, axis - 1]
            yield _within(skew * factor / (4 * half_cosine), most, goal)
        yield Bounded(trace, -0.9999, math.inf)


PostureCondition = JointRange | PointInside | TurnWithin
