"""Checking the limits on dense samples, which a controller takes one by one as set points.

A curve through each rounded sample would shake, and break limits that the motion keeps. So rates
come from differences, over strides of 1, 2, 4, … samples. A fault is an excess that is larger than
the rounding can explain, at any stride. Given velocities and accelerations are checked as well.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.differences import Series, difference, estimated_states, strides
from riem_planner.checking.report import Fault, limit_fault, tolerance_of
from riem_planner.constraints.constraint import Constraint, Limit
from riem_planner.constraints.joint_limits import KINDS, JointLimit
from riem_planner.constraints.speed_near_stop import SpeedNearStops
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot, smooth_torques
from riem_planner.signals.enclosures import Enclosure
from riem_planner.signals.measured import Measurements
from riem_planner.signals.symbols import signals_in, symbol, symbolic_state
from riem_planner.verification.limits import Breach

SHARP = 0.01
"""A look is sharp if it is off by less than this share of a limit. It finds twice that excess."""
_TRIAL_ROWS = 32


class Sight(NamedTuple):
    """How well the samples show a limit: an excess of this share, if it lasts so many seconds."""

    share: float
    seconds: float


class _Look(NamedTuple):
    """A limit at one stride.

    Attributes:
        excess: [row, entry]: the excess that is certain, at `times`.
        sizes: [entry]: the limit's scale.
        blur: the share of that by which the look may be off.
        seconds: the time over which it averages.
    """

    times: Array
    excess: Array
    sizes: Array
    blur: float
    seconds: float


def set_point_faults(
    robot: Robot, limit: Limit, samples: Series
) -> tuple[list[Fault], Sight | None]:
    """The faults of samples [row, joint, derivative], and how well they show the limit.

    The sight is None if there are too few samples to show it at all.
    """
    if len(samples.times) < 2:
        return [], None
    if isinstance(limit, JointLimit) and not KINDS[limit.kind].of_torque:
        looks = _joint_looks(limit, samples)
    else:
        looks = _state_looks(robot, limit, samples)
    faults, sights = [], []
    for look in looks:
        sizes = np.where(np.isfinite(look.sizes), look.sizes, 1.0)
        for entry in np.flatnonzero(look.excess.max(axis=0) > tolerance_of(limit) * sizes).tolist():
            row = look.excess[:, entry].argmax()
            breach = Breach(limit, entry, float(look.times[row]), float(look.excess[row, entry]))
            faults.append(limit_fault(robot, breach, "at least "))
        if np.isfinite(look.blur):
            sights.append(Sight(2 * max(look.blur, SHARP), look.seconds))
    return faults, min(sights, default=None)


def _column(samples: Series, order: int) -> Series:
    return Series(samples.times, samples.values[..., order], samples.errors[..., order])


def _joint_looks(limit: JointLimit, samples: Series) -> Iterator[_Look]:
    """A joint's position or rate, from each given column that is no higher a derivative."""
    wanted, step = KINDS[limit.kind].derivative, float(np.median(np.diff(samples.times)))
    sizes = limit.most if wanted else np.ones(len(limit.most))
    for given in range(min(samples.values.shape[2], wanted + 1)):
        order = wanted - given
        for stride in strides(samples.times, order) if order else [1]:
            times, values, errors = difference(_column(samples, given), order, stride)
            excess = np.maximum(values - limit.most, limit.least - values) - errors
            blur = _blur(errors, sizes) if given == 0 else np.inf
            yield _Look(times, excess, sizes, blur, max(order * stride, 1) * step)


def _state_looks(robot: Robot, limit: Limit, samples: Series) -> Iterator[_Look]:
    """A formula of the state: on the given states, and on those that the positions imply."""
    look = _torque_rate_look if limit.name == "effort_rate" else _formula_look
    positions, best = _column(samples, 0), np.inf
    if isinstance(limit, Constraint) and _needs_no_rates(limit, robot):
        times, q, errors = positions
        still = Series(times, *(np.stack([x, 0 * x, 0 * x], axis=2) for x in (q, errors)))
        yield look(robot, limit, still, 0 * times)._replace(seconds=np.median(np.diff(times)))
        return
    if samples.values.shape[2] == 3:
        yield look(robot, limit, samples, np.zeros(len(samples.times)))._replace(blur=np.inf)
    for stride in strides(samples.times, 3):
        for first in {0, stride // 2}:
            if len((some := positions.rows(slice(first, None, stride))).times) > 3:
                yield (last := look(robot, limit, *estimated_states(some)))
        if last.blur <= SHARP / 10 or last.blur > 2 * best:
            break
        best = min(best, last.blur)


def _needs_no_rates(constraint: Constraint, robot: Robot) -> bool:
    entries = constraint.bound(symbolic_state(robot)).entries
    return all(signal.kind == "position" for signal in signals_in(map(symbol, entries)))


def _formula_look(robot: Robot, limit: Limit, states: Series, steps: Array) -> _Look:
    excess, sizes = _excess(robot, limit, states.values)
    excess = np.where(np.isnan(excess), np.inf, excess)
    trial = np.linspace(0, len(excess) - 1, _TRIAL_ROWS).astype(int)
    rows = np.union1d(trial, np.flatnonzero((excess > 0).any(axis=1)))
    doubt = _doubt(lambda x: _excess(robot, limit, x)[0], states.rows(rows))
    scale = np.where(np.isfinite(sizes), sizes, 0.0)
    doubt += scale * _bias(steps[rows, None])
    excess[rows] -= doubt
    blur = _blur(doubt[np.isin(rows, trial)], sizes)
    return _Look(states.times, excess, sizes, blur, 2 * float(np.median(steps)))


def _torque_rate_look(robot: Robot, limit: Limit, states: Series, steps: Array) -> _Look:
    assert isinstance(limit, JointLimit)
    torques = partial(_torques, robot)
    series = Series(states.times, torques(states.values), _doubt(torques, states))
    times, rates, errors = difference(series, 1)
    scale = np.where(np.isfinite(limit.most), limit.most, 0.0)
    errors = errors + scale * _bias(np.maximum(steps[1:], steps[:-1])[:, None])
    excess, blur = abs(rates) - limit.most - errors, _blur(errors, limit.most)
    return _Look(times, excess, limit.most, blur, 3 * float(np.median(steps)))


def _bias(steps: Array) -> Array:
    """The share of its limit that a formula is allowed, since its rates are means over some steps.

    The mean of a torque is not quite the torque of the mean acceleration. This is an estimate for
    joints that turn at a few rad/s: 0.05% for steps of 2 ms, and 0.4% for 10 ms.
    """
    return np.asarray(steps / 4 + (steps / 0.3) ** 2)


def _blur(errors: Array, sizes: Array) -> float:
    """The share of a limit by which nine rows in ten are off at most, for the worst entry."""
    return float((np.quantile(errors, 0.9, axis=0) / np.maximum(sizes, 1e-12)).max())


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


def _torques(robot: Robot, states: Array) -> Array:
    return smooth_torques(robot, *states.transpose(2, 0, 1))


def _excess(robot: Robot, limit: Limit, states: Array) -> tuple[Array, Array]:
    """[row, entry]: how far each state is beyond a limit; and [entry]: the limit's scale."""
    q, v, a = states.transpose(2, 0, 1).copy()
    if isinstance(limit, JointLimit):
        return abs(_torques(robot, states)) + robot.friction - limit.most, limit.most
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
        bound = limit.bound(measured.state)
        values = measured.values(bound.entries).reshape(1, len(q), -1)
        return limit.excess(Enclosure(values), bound.range)[:2]
