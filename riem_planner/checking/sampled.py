"""Taking a trajectory's points as set points, which a controller is given one by one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.checking.curves import SAME_TIME, Interpretation, Passage, SplineCurve
from riem_planner.checking.differences import Series, difference, strides
from riem_planner.checking.ends import STILL, end_faults, sudden_ends
from riem_planner.checking.reading import Readout
from riem_planner.checking.report import Fault
from riem_planner.checking.rounding import even_times
from riem_planner.checking.set_points import Sight, judge_set_points
from riem_planner.constraints.constraint import Limit
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.inputs.values import choice
from riem_planner.model.robot import Robot
from riem_planner.task import Task

DENSE = 0.05
"""Points that are at most so many seconds apart may be set points."""
_FEWEST_SET_POINTS = 5
_FEW_ROWS, _BORROWED_ROWS = 8, (1, 3)
"""A step with fewer rows is vouched for if its limits hold in some of its neighbours' rows too."""
_DISAGREEMENT = 0.02
"""In rad/s or m/s: by how much given velocities may differ from those of the positions."""
_LONGEST_REST = 0.03
"""A rest is looked for over spans of up to so many seconds."""


class SetPointCurve(Interpretation):
    """Samples, with cubics through them for where the arm is in between."""

    def __init__(self, read: Readout) -> None:
        times, time_errors = even_times(read.points.times, read.time_errors)
        ends = np.interp(read.points.step_ends, read.points.times, times)
        points = replace(read.points, times=times, step_ends=tuple(ends.tolist()))
        states, self._tick = points.states, float(np.median(np.diff(times)))
        slopes = abs(np.gradient(states, times, axis=0))
        self._samples = Series(times, states, read.errors + slopes * time_errors[:, None, None])
        self._errors = self._samples.errors[..., 0].max(axis=0)
        self._trusted = _trusted_columns(self._samples)
        self._still = _still_rows(states[..., : self._trusted])
        self._sights: dict[str, Sight] = {}
        q = states[..., 0]
        v = states[..., 1] if self._trusted > 1 else np.gradient(q, times, axis=0)
        knots = np.stack([q, _without_overshoot(times, q, v, self._still)], axis=2)
        super().__init__(points, replace(points, states=knots))
        self.description = f"{len(times)} set points, about {1e3 * self._tick:.3g} ms apart"

    def end_faults(self, task: Task) -> list[Fault]:
        self._compare_velocities(task.robot)
        if self.points.states.shape[2] == 3:
            self.unchecked += sudden_ends(task, self.points.states[[0, -1], :, 2])
        return [*end_faults(task, self._samples, True)]

    def limit_faults(self, task: Task, passages: list[Passage]) -> list[Fault]:
        faults = super().limit_faults(task, passages)
        by_share = defaultdict(list)
        for name, (share, seconds) in self._sights.items():
            by_share[np.ceil(100 * share - 1e-9)].append(f"{1e3 * seconds:.3g} ms ({name})")
        self.unchecked += [
            f"what the points' rate and digits may hide: an excess of under {percent:.0f}% of a "
            f"limit, or shorter than {', '.join(entries)}."
            for percent, entries in sorted(by_share.items())
        ]
        return faults

    def judge(self, robot: Robot, limits: list[Limit], begin: float, end: float) -> list[Fault]:
        # The last point of a step comes before the next one's limits begin.
        first, last = self.points.times.searchsorted([begin + SAME_TIME, end + SAME_TIME])
        first = first if begin > self.points.times[0] else 0
        own = self._samples.rows(slice(first, last))
        wider = [self._samples.rows(slice(max(first - n, 0), last + n)) for n in _BORROWED_ROWS]
        faults = []
        for limit in limits:
            found, sight, sure = judge_set_points(robot, limit, own, self._trusted)
            faults += found
            name = limit.name.replace("_", " ")
            if sight is not None and name != "position":
                self._sights[name] = max(sight, self._sights.get(name, sight))
            if found or sure:
                continue
            if last - first >= _FEW_ROWS:
                self.too_coarse_for(name)
            elif not any(judge_set_points(robot, limit, one, self._trusted).holds for one in wider):
                self.undecided.append(
                    f"{name} from t = {begin:.3f} to {end:.3f} s: there are too few points to "
                    "vouch for it. Give a higher rate."
                )
        return faults

    def passage(self, time: float, goal: Goal, rest: bool = False) -> Passage:
        times, (q, v) = self.points.times, self._knots.states.transpose(2, 0, 1)
        row = int(times.searchsorted((time := self._snapped(time)), "right")) - 1
        leeway = self._tick if row else 0.0
        for there in [row] if times[row] == time else [row, row + 1]:
            if times[there] == time or (rest and self._still[there]):
                return Passage(time, q[there], goal, self._errors, 0 * self._errors, leeway)
        step = times[row + 1] - times[row]
        bulge = abs(v[row : row + 2] * step - (q[row + 1] - q[row])).max(axis=0) / 4
        if self._trusted > 2:
            bulge += abs(self.points.states[row : row + 2, :, 2]).max(axis=0) * step**2 / 8
        return Passage(time, self.at(np.array([time]))[0], goal, self._errors, bulge, leeway)

    def sample_times(self, begin: float, end: float) -> Array:
        times = self.points.times
        return times[(times >= begin) & (times <= end)]

    def least_speeds(self, time: float, most_acceleration: Array) -> Array:
        """The mean speed over a span round that time, less what it takes to stop within it.

        The set points themselves have to slow down, unless the file puts that time between two of
        them. An arm with no limit on acceleration can stop and start there. That loses it ground.
        """
        row = int(self.points.times.searchsorted(time, "right")) - 1
        shown = possible = np.zeros(len(most_acceleration))
        if self._still[row : row + 2].any():
            return shown
        for speeds, changes, seconds in self._spans_round(row):
            shown = np.maximum(shown, speeds - 0.75 * changes)
            gain = most_acceleration * seconds
            smooth = changes < np.minimum(speeds, speeds**2 / gain) / 4
            possible = np.maximum(possible, np.where(smooth, speeds - changes, speeds - gain / 2))
        if time == self.points.times[row] or time not in self.points.step_ends:
            return shown
        if possible.max() <= STILL < shown.max():
            self.unchecked.append(
                f"the rest at t = {time:.3f} s, which lies between two set points. They do not "
                "stop there themselves, so give the step a 'wait'."
            )
        return possible

    def _spans_round(self, row: int) -> Iterator[tuple[Array, Array, float]]:
        """For spans of 1, 2, 4, … ticks round the one after a row.

        Each has [joint]: the least mean speed; the largest change of it nearby; and the seconds.
        """
        times, states, errors = self._samples
        for stride in strides(times, 2):
            rows = row - stride // 2 + stride * np.arange(-2, 4)
            known, seconds = (rows >= 0) & (rows < len(times)), stride * self._tick
            if known[2:4].all() and (stride == 1 or seconds <= _LONGEST_REST):
                near = Series(times, states[..., 0], errors[..., 0]).rows(rows[known])
                (_, slopes, doubts), own = difference(near, 1), int(known[:2].sum())
                changes = abs(np.diff(slopes, axis=0)).max(axis=0, initial=0.0) + 2 * doubts[own]
                yield (abs(slopes[own]) - doubts[own]).clip(0), changes, seconds

    def _compare_velocities(self, robot: Robot) -> None:
        times, states, errors = self._samples
        if states.shape[2] == 1:
            return
        slopes, v = difference(Series(times, states[..., 0], errors[..., 0]), 1), states[..., 1]
        off = abs(slopes.values - (v[1:] + v[:-1]) / 2) - abs(np.diff(v, axis=0)) - slopes.errors
        if off.max() > _DISAGREEMENT:
            row, joint = np.unravel_index(off.argmax(), off.shape)
            self.warnings.append(
                f"the velocities of {robot.joint_names[joint]!r} are not those of its positions, "
                f"at t = {times[row]:.3f} s. Both are checked."
            )


def choose_curve(read: Readout, wanted: str | None) -> Interpretation:
    """Dense points are set points, if they are in a table or have only positions."""
    points = read.points
    dense = len(points.times) >= _FEWEST_SET_POINTS and np.diff(points.times).max() <= 1.02 * DENSE
    if wanted is None:
        bare = points.source == "table" or points.states.shape[2] == 1
        wanted = "set-points" if dense and bare else "splines"
    if choice(wanted, ("splines", "set-points"), "curve") == "splines":
        return SplineCurve(points)
    if not dense:
        raise PlannerError(
            f"set points have to be at least {_FEWEST_SET_POINTS}, and at most {1e3 * DENSE:g} ms "
            "apart. Sample the motion faster, or use the curve 'splines'."
        )
    return SetPointCurve(read)


def _trusted_columns(samples: Series) -> int:
    """How many of positions, velocities and accelerations are each the rate of the one before.

    They may differ by their change within a tick, their rounding and 2%; and by more in a quarter
    of each joint's motion. An acceleration may switch to and fro between two points all the time,
    so it only must not be much smaller on the whole, nor a little smaller in all the joints.
    """
    times, states, errors = samples
    for order in range(1, states.shape[2]):
        rates = difference(Series(times, states[..., order - 1], errors[..., order - 1]), 1)
        given, sizes = states[..., order], abs(rates.values)
        allowed = abs(np.diff(given, axis=0)) / 2 + rates.errors + errors[1:, :, order]
        wrong = abs(rates.values - (given[1:] + given[:-1]) / 2) > allowed + 0.02 * sizes
        totals = sizes.sum(axis=0)
        unlike = (sizes * wrong).sum(axis=0) > totals / 4 + 0.01 * totals.max()
        stated, moving = abs(given).sum(axis=0), totals > 0.01 * totals.max()
        too_small = (stated < totals / 2) | (stated < 0.95 * totals)[moving].all()
        if (unlike & (too_small | (order == 1))).any():
            return order
    return int(states.shape[2])


def _still_rows(states: Array) -> Mask:
    """[row]: whether the arm stands still there, by its velocities or by a row that repeats it."""
    repeats = ~np.diff(states[..., 0], axis=0).any(axis=1)
    still = np.r_[repeats, False] | np.r_[False, repeats]
    return np.asarray(still | ~states[..., 1].any(axis=1) if states.shape[2] > 1 else still)


def _without_overshoot(times: Array, q: Array, v: Array, still: Mask) -> Array:
    """Slopes [row, joint] with which a cubic does not swing past a rest that begins between rows.

    It would push a part into the table that it is set down on.
    """
    v, secants = v * ~still[:, None], np.diff(q, axis=0) / np.diff(times)[:, None]
    least, most = np.minimum(3 * secants, 0), np.maximum(3 * secants, 0)
    v[:-1] = np.where(still[1:, None], v[:-1].clip(least, most), v[:-1])
    v[1:] = np.where(still[:-1, None], v[1:].clip(least, most), v[1:])
    return np.asarray(v)
