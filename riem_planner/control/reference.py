"""The curve through a trajectory's points, as a joint trajectory controller would join them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PPoly

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError

CLOSEST = 1e-4
"""Seconds within which a new point is not put beside an old one: rounding would bend the curve."""
SETTLING = 0.01


def whole_nanoseconds(t: float | Array) -> Array:
    """Round times to whole nanoseconds, which is all that a message can hold."""
    return np.asarray(np.round(np.asarray(t) * 1e9) / 1e9)


@dataclass(frozen=True)
class Reference:
    """Timed points, one row each, joined by quintics, or by cubics if there are no accelerations.

    Before the first time the curve stays at the first point, and from the last time on it rests.
    """

    times: Array
    positions: Array
    velocities: Array
    accelerations: Array | None = None
    effort: Array | None = None

    def __post_init__(self) -> None:
        if len(self.times) < 2 or not np.all(np.diff(self.times) > 0):
            raise PlannerError("a trajectory needs at least two points, at increasing times")
        for name in ("positions", "velocities", "accelerations", "effort"):
            values = getattr(self, name)
            if values is not None and not np.isfinite(values).all():
                raise PlannerError(f"a trajectory's {name} must be finite numbers")

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def at(self, t: float | Array, derivative: int = 0) -> Array:
        """The position, or one of its time derivatives; one row for each time."""
        values = self.curve(np.clip(t, self.times[0], self.end), derivative)
        if derivative:
            moving = (self.times[0] <= np.asarray(t)) & (np.asarray(t) < self.end)
            return np.where(moving[..., None], values, 0.0)
        return values

    def state(self, t: float | Array) -> tuple[Array, Array, Array]:
        """The position, velocity and acceleration at a time."""
        return self.at(t), self.at(t, 1), self.at(t, 2)

    def snapped(self, t: float) -> float:
        """The time next to `t` at which the curve can be cut."""
        nearest = float(self.times[abs(self.times - t).argmin()])
        return nearest if abs(nearest - t) < CLOSEST else float(whole_nanoseconds(t))

    def sampled(self, times: Array) -> "Reference":
        """The points at these times. It is the same curve if they include the old ones."""
        q, v, a = (self.curve(times, derivative) for derivative in range(3))
        old = np.isin(times, self.times)
        for rows, exact in ((q, self.positions), (v, self.velocities), (a, self.accelerations)):
            if exact is not None:
                rows[old] = exact[np.searchsorted(self.times, times[old])]
        return Reference(times, q, v, a)

    def finer(self, spacing: float) -> "Reference":
        """The same curve, with points at most `spacing` apart."""
        pieces = np.ceil(np.diff(self.times) / spacing - 1e-6).clip(1).astype(int)
        spans = zip(self.times[:-1], self.times[1:], pieces, strict=True)
        inner = [whole_nanoseconds(np.linspace(a, b, count + 1)[1:-1]) for a, b, count in spans]
        return self.sampled(np.sort(np.hstack([self.times, *inner])))

    def after(self, t: float) -> "Reference":
        """The part from a time on, or a last moment of it if nothing else is left."""
        t = self.snapped(max(min(t, self.end - 2 * CLOSEST), self.times[0]))
        t = min(t, float(self.times[-2])) if t == self.end else t
        return self.sampled(np.hstack([t, self.times[self.times > t]]))

    def between(self, begin: float, end: float) -> "Reference | None":
        """The part from one time to another; None if it has none there."""
        begin, end = (self.snapped(np.clip(t, self.times[0], self.end)) for t in (begin, end))
        inner = self.times[(self.times > begin) & (self.times < end)]
        return self.sampled(np.hstack([begin, inner, end])) if begin < end else None

    def shifted(self, by: float) -> "Reference":
        """The same motion, later by a time."""
        return replace(self, times=whole_nanoseconds(self.times + whole_nanoseconds(by)))

    def then(self, other: "Reference") -> "Reference":
        """A reference that follows this one until `other` begins, and then follows `other`.

        The two have to meet in the same state, at a snapped time.
        """
        gaps = other.times[0] - self.times
        # A stop has points that are closer than CLOSEST, and without one of them it would bend.
        earlier = gaps > (1e-10 if abs(gaps).min() < 1e-10 else CLOSEST / 2)
        head, tail = self.sampled(self.times), other.sampled(other.times)
        q, v, a = (
            np.vstack([getattr(head, name)[earlier], getattr(tail, name)])
            for name in ("positions", "velocities", "accelerations")
        )
        return Reference(np.hstack([self.times[earlier], other.times]), q, v, a)

    def settled(self) -> "Reference":
        """A copy whose last point has no acceleration, so that a controller can hold it."""
        whole = self.sampled(self.times)
        assert whole.accelerations is not None
        if not whole.accelerations[-1].any():
            return whole
        q, rest = whole.positions, np.zeros((1, whole.positions.shape[1]))
        return Reference(
            np.hstack([whole.times, whole_nanoseconds(self.end + SETTLING)]),
            np.vstack([q, q[-1]]),
            np.vstack([whole.velocities, rest]),
            np.vstack([whole.accelerations, rest]),
        )

    @cached_property
    def curve(self) -> PPoly:
        """The positions as a piecewise polynomial, valid from the first time to the last."""
        q, v, a = self.positions, self.velocities, self.accelerations
        if a is None:
            return CubicHermiteSpline(self.times, q, v)
        h = np.diff(self.times)[:, None]
        # What the parabola of each left end misses at the right end, all as accelerations.
        dq = (q[1:] - q[:-1] - h * v[:-1]) / h**2 - a[:-1] / 2
        dv = (v[1:] - v[:-1]) / h - a[:-1]
        da = a[1:] - a[:-1]
        high = [
            (6 * dq - 3 * dv + da / 2) / h**3,
            (-15 * dq + 7 * dv - da) / h**2,
            (10 * dq - 4 * dv + da / 2) / h,
        ]
        return PPoly(np.array([*high, a[:-1] / 2, v[:-1], q[:-1]]), self.times)


def standstill(q: Array, begin: float = 0.0) -> Reference:
    """A reference that rests at one position for a moment."""
    still = np.zeros((2, len(q)))
    return Reference(whole_nanoseconds(begin + np.array([0.0, 0.1])), q + still, still, still)
