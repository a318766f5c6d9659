"""A plan as CSV: samples at a fixed rate, for a controller that takes set points."""

import csv
import io
import math
from typing import TextIO

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.results.trajectory import Trajectory

MOST_ROWS = 1_000_000
_ROWS_AT_ONCE = 2000
_QUANTITIES = ("position", "velocity", "acceleration", "effort")


def write_samples(trajectory: Trajectory, rate: float, stream: TextIO) -> int:
    """Write `rate` rows a second, of which the last is exactly the goal. Gives their number.

    If the motion ends at rest, it waits there for the next tick, so all rows are evenly spaced.
    Otherwise the last row comes early. No heading starts with a name, which a spreadsheet could
    take for a formula. A job's last two columns count its steps, and tell when each ends.
    """
    duration = trajectory.duration
    ticks = max(math.ceil(duration * rate - 1e-6), 1)
    if ticks >= MOST_ROWS:
        raise PlannerError(
            f"{duration:.4g} s at {rate:g} Hz makes {ticks + 1:,} rows, and at most {MOST_ROWS:,} "
            "are written. Lower the rate."
        )
    headings = [f"{quantity} {name}" for quantity in _QUANTITIES for name in trajectory.joint_names]
    ends = np.array([step.end_time for step in trajectory.steps])
    headings += ["step", "step end"] if len(ends) else []
    csv.writer(stream, lineterminator="\n").writerow(["time", *headings])
    for first in range(0, ticks, _ROWS_AT_ONCE):
        times = np.arange(first, min(first + _ROWS_AT_ONCE, ticks)) / rate
        _write(np.column_stack([times, *trajectory.sample(times)]), ends, stream)
    q, v, a, effort = trajectory.sample(duration)
    if not v.any():
        duration, a = ticks / rate, np.zeros_like(a)
        effort = trajectory._task.phases[-1].robot.gravity_torque(q)
    _write(np.hstack([duration, q, v, a, effort])[None], ends, stream)
    return ticks + 1


def _write(values: Array, step_ends: Array, stream: TextIO) -> None:
    """With all their digits, and in one write."""
    text, rows = io.StringIO(), (values + 0.0).tolist()
    if len(step_ends):
        steps, ends = step_ends[:-1].searchsorted(values[:, 0]).tolist(), step_ends.tolist()
        rows = [[*row, step + 1, ends[step]] for row, step in zip(rows, steps, strict=True)]
    csv.writer(text, lineterminator="\n").writerows(rows)
    stream.write(text.getvalue())
