"""Checking the limits on dense samples, which a controller takes one by one as set points.

A curve through each rounded sample would shake, and break limits that the motion keeps. So rates
come from differences, over strides of 1, 2, 4, … samples. A fault is an excess that is larger than
the rounding can explain, at any stride. Given velocities and accelerations are checked as well.
A limit is vouched for only if some short stride also rules out an excess that rounding could hide.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.checking.differences import Series, difference, estimated_states, strides
from riem_planner.checking.report import UNSEEN, Fault, limit_fault, tolerance_of
from riem_planner.constraints.constraint import Constraint, Limit
from riem_planner.constraints.joint_limits import KINDS, JointLimit
from riem_planner.constraints.passive_torque import PassiveTorque
from riem_planner.constraints.speed_near_stop import SpeedNearStops
from riem_planner.constraints.tool_speed import SteadySpeed
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot, smooth_torques
from riem_planner.signals.enclosures import Enclosure
from riem_planner.signals.measured import Measurements
from riem_planner.signals.symbols import signals_in, symbol, symbolic_state
from riem_planner.verification.limits import Breach

SHARP = 0.01
"""A look is sharp if it is off by less than this share of a limit. It finds twice that excess."""
_BRIEF = 0.1
"""A look that averages over more seconds, and more rows than it has to, vouches for nothing."""
_TRIAL_ROWS = 32
_LINEAR = 0.5
"""A doubt of over this share of a limit is a rough estimate, and counts twice."""


class Sight(NamedTuple):
    """How well the samples show a limit: an excess of this share, if it lasts so many seconds."""

    share: float
    seconds: float


class Evidence(NamedTuple):
    """What samples tell of one limit.

    Attributes:
        sight: None if there are too few samples to show the limit at all.
        sure: whether they rule out an excess of over `UNSEEN` of it.
    """

    faults: list[Fault]
    sight: Sight | None
    sure: bool

    @property
    def holds(self) -> bool:
        return self.sure and not self.faults


class _Look(NamedTuple):
    """A limit at one stride.

    Attributes:
        excess: [row, entry]: the excess that is certain, at `times`.
        sizes: [entry]: the limit's scale.
        blur: the share of that by which the look may be off.
        seconds: the time over which it averages.
        possible: the largest excess that it leaves possible, as a share of the scale.
    """

    times: Array
    excess: Array
    sizes: Array
    blur: float
    seconds: float
    possible: float

    def untrusted(self) -> "_Look":
        """For given rates that are not those of the positions. They can only show a fault."""
        return self._replace(blur=np.inf, possible=np.inf)


def judge_set_points(robot: Robot, limit: Limit, samples: Series, trusted: int) -> Evidence:
    """Judge samples [row, joint, derivative], whose first `trusted` derivatives fit together."""
    if len(samples.times) < 2:
        return Evidence([], None, False)
    if isinstance(limit, JointLimit) and not KINDS[limit.kind].of_torque:
        looks = _joint_looks(limit, samples, trusted)
    else:
        looks = _state_looks(robot, limit, samples, trusted)
    faults, sights, sure = [], [], False
    brief = 1.02 * max(_BRIEF, 3 * float(np.median(np.diff(samples.times))))
    for look in looks:
        sizes = np.where(np.isfinite(look.sizes), look.sizes, 1.0)
        for entry in np.flatnonzero(look.excess.max(axis=0) > tolerance_of(limit) * sizes).tolist():
            row = look.excess[:, entry].argmax()
            breach = Breach(limit, entry, float(look.times[row]), float(look.excess[row, entry]))
            faults.append(limit_fault(robot, breach, "at least "))
        if np.isfinite(look.blur):
            sights.append(Sight(2 * max(look.blur, SHARP), look.seconds))
        sure |= look.possible <= UNSEEN and look.seconds <= brief
    return Evidence(faults, min(sights, default=None), sure)


def _column(samples: Series, order: int) -> Series:
    return Series(samples.times, samples.values[..., order], samples.errors[..., order])


def _joint_looks(limit: JointLimit, samples: Series, trusted: int) -> Iterator[_Look]:
    """A joint's position or rate, from each given column that is no higher a derivative."""
    wanted, step = KINDS[limit.kind].derivative, float(np.median(np.diff(samples.times)))
    sizes = limit.most if wanted else np.ones(len(limit.most))
    for given in range(min(samples.values.shape[2], wanted + 1)):
        order = wanted - given
        for stride in strides(samples.times, order) if order else [1]:
            times, values, errors = difference(_column(samples, given), order, stride)
            excess = np.maximum(values - limit.most, limit.least - values)
            seconds, possible = max(order * stride, 1) * step, _share(excess + errors, sizes)
            look = _Look(times, excess - errors, sizes, _blur(errors, sizes), seconds, possible)
            yield look if given < trusted else look.untrusted()


def _state_looks(robot: Robot, limit: Limit, samples: Series, trusted: int) -> Iterator[_Look]:
    """A formula of the state: on the given states, and on those that the positions imply."""
    look = _torque_rate_look if limit.name == "effort_rate" else _formula_look
    positions, best = _column(samples, 0), np.inf
    needed = _derivatives_needed(limit, robot)
    if samples.values.shape[2] >= needed:
        unused = ((0, 0), (0, 0), (0, 3 - needed))
        states = Series(samples.times, *(np.pad(x[..., :needed], unused) for x in samples[1:]))
        given = look(robot, limit, states, 0 * samples.times)
        given = given._replace(seconds=np.median(np.diff(samples.times)))
        yield given if needed <= trusted else given.untrusted()
    for stride in strides(samples.times, 3) if needed > 1 else ():
        some = (positions.rows(slice(first, None, stride)) for first in {0, stride // 2})
        looks = [look(robot, limit, *estimated_states(one)) for one in some if len(one.times) > 3]
        # Wider strides have less noise and more bias. They are of no use once that outweighs it.
        if not looks or best < min(looks[0].blur, _LINEAR):
            return
        possible = max(one.possible for one in looks)
        yield from (one._replace(possible=possible) for one in looks)
        if (best := looks[0].blur) <= SHARP / 10:
            return


def _derivatives_needed(limit: Limit, robot: Robot) -> int:
    """1 for a formula of the positions alone, 2 for one of the velocities too, and otherwise 3."""
    if not isinstance(limit, Constraint):
        return 2 if isinstance(limit, SpeedNearStops) else 3
    entries = limit.bound(symbolic_state(robot)).entries
    needs = {"position": 1, "velocity": 2}
    return max((needs.get(one.kind, 3) for one in signals_in(map(symbol, entries))), default=1)


def _formula_look(robot: Robot, limit: Limit, states: Series, steps: Array) -> _Look:
    """`steps` [row] are those over which the states are means, in s; 0 for exact ones."""
    excess, sizes = _excess(robot, limit, states.values)
    excess, scale = np.where(np.isnan(excess), np.inf, excess), np.where(sizes < np.inf, sizes, 0.0)
    if isinstance(limit, Constraint):  # its limit may be far smaller than the terms of its formula
        rates = abs(states.values) * [0, 1, 1]
        states = states._replace(errors=states.errors + rates * _bias(steps[:, None, None]))
    # The standard deviation of the states that each mean was taken over.
    swing = np.gradient(states.values, axis=0) / 6**0.5 * steps.any()
    if isinstance(limit, SteadySpeed):  # a sudden corner shortens the mean velocity the most
        swing *= 2

    def formula(values: Array) -> Array:
        return _excess(robot, limit, values)[0]

    def doubt_at(rows: NDArray[np.int64]) -> Array:
        some = states.rows(rows)
        # Turning the rates' swing round keeps the terms of the bend from cancelling.
        bend = sum(_bend(formula, some.values, swing[rows] * [1, s, s]) for s in (1, -1))
        doubt = _doubt(formula, some) + bend + scale * _bias(steps[rows, None])
        rough = isinstance(limit, Constraint) and steps.any()
        return np.asarray(doubt * (1 + (rough & (doubt > _LINEAR * scale))))

    usual = doubt_at(spread := np.linspace(0, len(excess) - 1, _TRIAL_ROWS).astype(int))
    doubt = np.tile(usual.min(axis=0) / 2, (len(excess), 1))  # which spares most rows the work
    if len(rows := np.flatnonzero((excess > doubt).any(axis=1))):
        doubt[rows] = doubt_at(rows)
    peaks = excess + _shaved(excess) if steps.any() else excess
    highest = np.argsort(-(peaks / np.maximum(scale, 1e-12)).max(axis=1))[:_TRIAL_ROWS]
    trial = np.r_[spread, highest]
    possible = _share(peaks[trial] + np.vstack([usual, doubt_at(highest)]), sizes)
    seconds = 2 * float(np.median(steps))
    return _Look(states.times, excess - doubt, sizes, _blur(usual, sizes), seconds, possible)


def _torque_rate_look(robot: Robot, limit: Limit, states: Series, steps: Array) -> _Look:
    assert isinstance(limit, JointLimit)
    torques = partial(_torques, robot)
    series = Series(states.times, torques(states.values), _doubt(torques, states))
    times, rates, errors = difference(series, 1)
    scale = np.where(np.isfinite(limit.most), limit.most, 0.0)
    errors = errors + scale * _bias(np.maximum(steps[1:], steps[:-1])[:, None])
    excess, blur = abs(rates) - limit.most, _blur(errors, limit.most)
    possible = _share(excess + errors, limit.most)
    return _Look(times, excess - errors, limit.most, blur, 3 * float(np.median(steps)), possible)


def _bias(steps: Array) -> Array:
    """The share of its limit that a formula is allowed, since its rates are means over some steps.

    It is for what `_bend` cannot see, such as a torque that switches within a step. This is an
    estimate for joints that turn at a few rad/s: 0.05% for steps of 2 ms, and 0.4% for 10 ms.
    """
    return np.asarray(steps / 4 + (steps / 0.3) ** 2)


def _blur(errors: Array, sizes: Array) -> float:
    """The share of a limit by which nine rows in ten are off at most, for the worst entry."""
    return float((np.quantile(errors, 0.9, axis=0) / np.maximum(sizes, 1e-12)).max())


def _shaved(means: Array) -> Array:
    """[row, entry]: what averaging may have cut off a peak: as much as its gentler side falls."""
    padded = np.pad(means, ((2, 2), (0, 0)), constant_values=-np.inf)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(means - np.maximum(padded[:-4], padded[4:]), posinf=np.inf).clip(0)


def _share(excess: Array, sizes: Array) -> float:
    """The largest of some excesses [row, entry], as a share of its limit's scale."""
    return float((excess / np.where(np.isfinite(sizes), np.maximum(sizes, 1e-12), 1.0)).max())


def _doubt(formula: Callable[[Array], Array], states: Series) -> Array:
    """[row, entry]: how much the states' errors may change a formula."""
    centre = formula(states.values)
    changes = np.zeros_like(centre)
    for joint, order in np.ndindex(states.values.shape[1:]):
        shift = np.zeros_like(states.values)
        shift[:, joint, order] = states.errors[:, joint, order]
        with np.errstate(invalid="ignore"):
            change = np.fmax(*(abs(formula(states.values + s) - centre) for s in (shift, -shift)))
        changes += np.where(np.isfinite(change), change, 0.0)
    return changes


def _bend(formula: Callable[[Array], Array], states: Array, swing: Array) -> Array:
    """[row, entry]: how far a formula's mean over some states is from its value at their mean."""
    with np.errstate(invalid="ignore"):
        bend = abs((formula(states + swing) + formula(states - swing)) / 2 - formula(states))
    return np.where(np.isfinite(bend), bend, 0.0)


def _torques(robot: Robot, states: Array) -> Array:
    return smooth_torques(robot, *states.transpose(2, 0, 1))


def _excess(robot: Robot, limit: Limit, states: Array) -> tuple[Array, Array]:
    """[row, entry]: how far each state is beyond a limit; and [entry]: the limit's scale."""
    q, v, a = states.transpose(2, 0, 1).copy()
    if isinstance(limit, JointLimit):
        return abs(_torques(robot, states)) + robot.friction - limit.most, limit.most
    if isinstance(limit, PassiveTorque):
        return abs(_torques(robot, states)) - limit.most, limit.most
    if isinstance(limit, SpeedNearStops):
        excess = np.full(q.shape, -np.inf)
        for stop in limit.stops:
            above = stop.sign * v[:, stop.joint] - stop.speed(q[:, stop.joint])
            excess[:, stop.joint] = np.maximum(excess[:, stop.joint], above)
        return excess, np.ones(q.shape[1])
    if not isinstance(limit, Constraint):
        raise PlannerError(
            f"{limit.name} cannot be checked on set points. Use the curve 'splines'."
        )
    with np.errstate(all="ignore"):
        measured = Measurements(robot, q, v, a)
        bound = limit.plain.bound(measured.state)
        values = measured.values(bound.entries).reshape(1, len(q), -1)
        return limit.excess(Enclosure(values), bound.range)[:2]
