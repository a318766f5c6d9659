"""Which phase, step and scene of a plan hold at which times."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.results.trajectory import Trajectory


def waypoint_times(trajectory: Trajectory) -> Array:
    """[waypoint]: 0, and the time at which each phase ends."""
    return np.asarray(trajectory._spline.times[trajectory._spline.waypoints])


def phases_at(trajectory: Trajectory, times: Array) -> NDArray[np.intp]:
    """The index of the phase that each time is in."""
    return waypoint_times(trajectory)[1:-1].searchsorted(times, "right")


def stretches(trajectory: Trajectory, times: Array) -> Iterator[tuple[range, slice]]:
    """Each run of phases with one load and scene, and which of some ascending times are in it."""
    firsts = times.searchsorted(waypoint_times(trajectory)).tolist()
    firsts[-1] = len(times)
    for run in trajectory._task.runs(lambda phase: (phase.robot, id(phase.scene))):
        yield run, slice(firsts[run.start], firsts[run.stop])


def step_rows(trajectory: Trajectory) -> list[tuple[float, float, str]]:
    """For each step of a job: when it begins and ends, and what happens at its end, in words."""
    rows, began = [], 0.0
    for step, result in zip(trajectory._task.steps, trajectory.steps, strict=True):
        actions = [f"wait {step.wait:g} s"] * bool(step.wait)
        actions += [f"place {step.place}"] * (step.place is not None)
        actions += [f"pick {step.pick['object']['id']}"] if step.pick else []
        rows.append((began, result.end_time, ", ".join(actions)))
        began = result.end_time
    return rows
