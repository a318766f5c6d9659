"""Stopping early, without leaving the planned path. docs/stopping.md explains the method."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.control.kernel.braking import STUCK, TOO_LATE, brake
from riem_planner.control.kernel.steps import TERMS, BrakeSettings, Path
from riem_planner.control.reference import CLOSEST, Reference, whole_nanoseconds
from riem_planner.control.stop_path import edges_from, resting_stretches, tabulate
from riem_planner.control.stop_points import verified_points
from riem_planner.model.robot import Robot

_SHARES = (0.999, 0.996, 0.98, 0.9)
"""The parts of each limit to brake with. The next is tried if a stop fails its verification."""
_HOLDING_SHARE = 0.998
"""The part of each torque limit that gravity may take where the arm comes to rest."""
_FEWEST_STEPS, _BEST_STEPS, _MOST_STEPS = 48, 320, 4000
"""How many steps a stop is given: at least, where the work allows, and at most."""
_USUAL_WORK = 6_000
"""Steps are not made so short that a search would check more of them than this."""
_LEAST_GAIN = 1e-4
"""A stop that ends no sooner than the plan must end this much short of it, in rad or m."""
_FIRST_PIECES = 32
"""How much of the path is looked at first. Most stops need no more."""
_SHORTEST_STEP = 5e-6
"""In seconds. Between closer points, the rounding of positions would show in the acceleration."""
_SHORTEST_SMOOTH_STEP = 1e-4
"""The same for the jerk, where that or the torque rate is limited."""


def stopped(robot: Robot, reference: Reference, earliest: float) -> Reference:
    """Cut a motion short: follow `reference` until `earliest`, then brake on its path.

    It is the shortest stop that keeps the robot's limits at every instant. It slows the reference's
    clock to zero, so it is nowhere faster than the reference. It ends with zero velocity and
    acceleration, where the motors can hold the robot.

    Args:
        robot: The robot with all that it carries. Its limits and dynamics apply.
        reference: The motion that the controller is following.
        earliest: The time on the reference, in s, up to which nothing may change.

    Returns:
        The whole motion, or `reference` itself if no stop comes before its own end.
    """
    stop = stop_from(robot, reference, earliest)
    return reference if stop is None else ending_in(reference, stop)


def stop_from(robot: Robot, reference: Reference, earliest: float) -> Reference | None:
    """The part of `stopped` from where it leaves the reference; None if it never does.

    A robot with passive joints never does: on its path, it can have no other pace.
    """
    if earliest >= reference.end or robot.has_passive:
        return None
    plan, shortest = _with_accelerations(reference), _shortest_step(robot)
    begin = _cut(plan, earliest)
    if begin >= plan.end:
        return None
    edges, pieces = edges_from(plan, begin), _FIRST_PIECES
    while True:
        path = tabulate(robot, plan, edges[: pieces + 1])
        if (stop := _first_stop(robot, plan, path, shortest)) is not None:
            return stop if _gains(plan, stop) else None
        if pieces + 1 >= len(edges):
            return None
        pieces *= 3


def ending_in(reference: Reference, stop: Reference) -> Reference:
    """The reference until a stop's first point, and then the stop."""
    return _joined(_with_accelerations(reference), stop)


def halt(robot: Robot, q: Array, v: Array) -> Reference:
    """A straight stop from a measured state, for a robot that has left its path."""
    limits = robot.limits
    duration = max(0.1, float((abs(v) / limits.acceleration).max()))
    end = np.clip(q + v * duration / 2, np.minimum(q, limits.lower), np.maximum(q, limits.upper))
    return Reference(np.array([0.0, duration]), np.array([q, end]), np.array([v, 0 * v]))


def _with_accelerations(reference: Reference) -> Reference:
    return reference if reference.accelerations is not None else reference.sampled(reference.times)


def _shortest_step(robot: Robot) -> float:
    smooth = np.isfinite([robot.limits.jerk, robot.limits.effort_rate]).any()
    return _SHORTEST_SMOOTH_STEP if smooth else _SHORTEST_STEP


def _cut(plan: Reference, earliest: float) -> float:
    """The first time from `earliest` on that is one of the plan's, or not close to any of them."""
    t = float(np.ceil(max(earliest, plan.times[0]) * 1e9 - 1e-3) / 1e9)
    after = min(int(np.searchsorted(plan.times, t - 1e-12)), len(plan.times) - 1)
    if after > 0:
        t = max(t, float(whole_nanoseconds(plan.times[after - 1] + CLOSEST)))
    return t if t < plan.times[after] - CLOSEST else float(plan.times[after])


def _first_stop(robot: Robot, plan: Reference, path: Path, shortest: float) -> Reference | None:
    """The hardest stop that passes verification, from where it leaves the plan."""
    for first, last in resting_stretches(path, _HOLDING_SHARE):
        for share in _SHARES:
            steps = _braking(path, share, first, last, shortest)
            if isinstance(steps, np.ndarray):
                if (stop := verified_points(robot, plan, steps)) is not None:
                    return stop
            elif steps == TOO_LATE:
                break
    return None


def _braking(path: Path, share: float, first: float, last: float, shortest: float) -> Array | int:
    """The clock's steps to a rest between two places, or else TOO_LATE or STUCK.

    A stop's length is not known beforehand, so it is sought again with ever shorter steps.
    """
    best, step = None, max((last - path.edges[0]) / _FEWEST_STEPS, shortest)
    while True:
        rows = np.empty((_MOST_STEPS, 4))
        count = brake(path, BrakeSettings(float(step), share), float(first), float(last), rows)
        if count in (TOO_LATE, STUCK):
            return count if best is None else best
        best, duration = rows[:count], rows[count - 1, 0] - rows[0, 0]
        # At worst the work grows as the square of the number of steps.
        affordable = step * np.sqrt(path.work[0] / _USUAL_WORK)
        finer = np.clip(affordable, duration / _BEST_STEPS, duration / _FEWEST_STEPS)
        finer = max(finer, shortest)
        if finer > 0.7 * step:
            return best
        step = finer


def _gains(plan: Reference, stop: Reference) -> bool:
    """Whether a stop comes before the plan's own end, in time or in place."""
    short_by = abs(plan.positions[-1] - stop.positions[-1]).max()
    return stop.end < plan.end or short_by > _LEAST_GAIN


def _joined(plan: Reference, stop: Reference) -> Reference:
    """All of the plan's points before the stop, however close together, and then the stop's."""
    earlier = plan.times < stop.times[0] - 1e-9
    fields = ("times", "positions", "velocities", "accelerations")
    return Reference(
        *(np.concatenate([getattr(plan, name)[earlier], getattr(stop, name)]) for name in fields)
    )


def _load_kernel() -> None:
    """Compile the search, or load it from the cache, by running it on a joint that stands still."""
    edges, terms, limits = np.array([0.0, 1.0]), np.zeros((1, 1, TERMS)), np.ones((4, 1))
    path = Path(edges, terms, limits, np.zeros(1), np.zeros(TERMS), np.zeros(1, np.int64))
    _braking(path, _SHARES[0], 0.0, 1.0, _SHORTEST_SMOOTH_STEP)


# On import, since whoever needs a stop cannot wait for a compiler.
_load_kernel()
