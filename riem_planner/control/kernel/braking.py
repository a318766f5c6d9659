"""The hardest braking along a path, found step by step.

Each step brakes as hard as it can while a *way out* remains: a way to go on that keeps the limits.
So the clock never runs into a state from which it is lost, be it through a bend in the path, a jerk
limit, or a stretch that the arm can pass only with momentum. See `steps` for the terms.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct
from riem_planner.control.kernel.steps import (
    BrakeSettings,
    Clock,
    Path,
    advance,
    check,
    steer,
    step_length,
)

TOO_LATE, STUCK = 0, -1
"""Why there is no stop: the stretch ends first; or the search failed, and another one may not."""

_HALVINGS = 8
"""Of the range in which the hardest step with a way out is sought."""
_MOST_WORK = 40_000
"""The search gives up after checking this many steps."""
_SLOWEST_PASS = 0.15
"""The least rate on the way to where the arm can rest. It would otherwise creep there for ever."""
_LANDING = 2.0
"""The last release of the brake may take this many steps' time."""


@borrowing
def _ease(path: Path, settings: BrakeSettings, clock: Clock, first: float) -> tuple[bool, Clock]:
    """One step of the way out.

    From the place `first` on, the motors can hold the arm, so every constant rate keeps the limits,
    and it is enough to release the brake. Before it, the way out leads back to the plan's rate.
    """
    wanted = 0.0
    if clock.place < first:
        step = settings.step
        lacking = max(1 - clock.rate - max(clock.change, 0.0) * step, 0.0)
        wanted = lacking / (2 * step)
        if lacking > 0:  # no faster than can be undone before the plan's rate is reached
            _, length = advance(path, clock, clock.change, step_length(path, settings, clock))
            room = check(path, settings.share, clock, clock.change, length)
            wanted = min(wanted, np.sqrt(lacking * abs(room.least) / length))
    return steer(path, settings, clock, wanted)


@borrowing
def _has_way_out(path: Path, settings: BrakeSettings, clock: Clock, first: float) -> bool:
    while path.work[0] < _MOST_WORK:
        if clock.rate <= (_SLOWEST_PASS / 2 if clock.place < first else 0.0):
            return False
        steady = clock.change == 0 and (clock.place >= first or clock.rate == 1)
        if steady or clock.piece == len(path.terms):
            return True
        kept, after = _ease(path, settings, clock, first)
        # With too little rate left to release the brake, the arm would touch rest and move on.
        rebounds = 2 * clock.rate < -clock.change * (after.time - clock.time) and after.change > 0
        if rebounds or not kept:
            return False
        clock = after
    return False


@borrowing
def _hardest_step(
    path: Path, settings: BrakeSettings, clock: Clock, first: float
) -> tuple[bool, Clock]:
    """The step that brakes hardest and leaves a way out, and whether there is any step."""
    wanted = -np.inf
    if clock.place < first:
        spare = clock.rate + min(clock.change, 0.0) * settings.step / 2 - _SLOWEST_PASS
        wanted = -max(spare, 0.0) / (2 * settings.step)
    kept, hardest = steer(path, settings, clock, wanted)
    if kept and _has_way_out(path, settings, hardest, first):
        return True, hardest
    eased, best = _ease(path, settings, clock, first)
    if not (kept and eased):
        return eased, best
    longest, too_hard = step_length(path, settings, clock), hardest.change
    # Mostly the clock is on its way out already, which the first and smallest try shows.
    change = best.change + (too_hard - best.change) / 2**_HALVINGS
    for attempt in range(_HALVINGS + 1):
        after, length = advance(path, clock, change, longest)
        room = check(path, settings.share, clock, change, length)
        if room.kept and _has_way_out(path, settings, after, first):
            best = after
        elif attempt == 0:
            break
        else:
            too_hard = change
        change = (best.change + too_hard) / 2
    return True, best


@borrowing
def _record(rows: Array, row: int, clock: Clock) -> None:
    rows[row, 0], rows[row, 1] = clock.time, clock.place
    rows[row, 2], rows[row, 3] = clock.rate, clock.change


@borrowing
def _land(
    path: Path,
    settings: BrakeSettings,
    clock: Clock,
    first: float,
    last: float,
    rows: Array,
    count: int,
) -> int:
    """Try to bring the rate and its change to zero together. Gives the new count of rows, or 0."""
    if not 2 * clock.rate <= -clock.change * _LANDING * settings.step:
        return 0
    length = -2 * clock.rate / clock.change
    end = clock.place + clock.rate * length / 3
    if not first <= end < last:
        return 0
    while count < len(rows):
        # The distance that is left falls as the cube of the time that is left.
        edge = min(path.edges[clock.piece + 1], end)
        left = ((end - edge) / (end - clock.place)) ** (1 / 3) if edge < end else 0.0
        if not check(path, settings.share, clock, clock.change * left, length * (1 - left)).kept:
            return 0
        time = clock.time + length * (1 - left)
        clock = Clock(time, edge, clock.rate * left**2, clock.change * left, clock.piece + 1)
        _record(rows, count, clock)
        count, length = count + 1, length * left
        if left == 0:
            return count
    return 0


@direct
def brake(path: Path, settings: BrakeSettings, first: float, last: float, rows: Array) -> int:
    """Brake from the path's beginning to rest between the places `first` and `last`.

    Fills `rows` with the time, place, rate and change after each step, beginning where the clock
    leaves the plan. Returns how many rows that is, or else TOO_LATE or STUCK.
    """
    clock, count = Clock(path.edges[0], path.edges[0], 1.0, 0.0, 0), 0
    path.work[0] = 0
    while clock.place < last:
        if count == len(rows) or path.work[0] >= _MOST_WORK:
            return STUCK
        on_plan = count <= 1 and clock.rate == 1 and clock.change == 0
        if on_plan:
            clock, count = Clock(clock.place, clock.place, 1.0, 0.0, clock.piece), 0
        _record(rows, count, clock)
        count += 1
        landed = _land(path, settings, clock, first, last, rows, count)
        if landed:
            return landed
        kept, after = _hardest_step(path, settings, clock, first)
        if kept:
            clock = after
        elif on_plan:  # the plan itself is past a limit here, as a start may be
            clock, _ = advance(path, clock, 0.0, step_length(path, settings, clock))
        else:
            return STUCK
    return TOO_LATE
