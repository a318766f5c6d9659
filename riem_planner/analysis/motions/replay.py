"""Running a recording's commands through Gazebo."""

import math
import signal
from collections.abc import Callable
from typing import Any

import numpy as np

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.motions.estimation import RateFilter
from riem_planner.analysis.motions.figures import RecordedMotion, plain, rms
from riem_planner.analysis.motions.study import Study, study
from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.control.tracking import Tracker
from riem_planner.errors import PlannerError

STEP = 0.001
_Law = Callable[[float, Array, Array], Array]


def replay(
    recording: Recording, source: str | None = None, horizon: float = 0.5, **options: Any
) -> Study:
    """A study that compares motions with Gazebo's answer to their commands.

    `source` is "commands" or "effort", which are torques, or "reference", which our controller
    follows. Torques alone cannot hold an arm on its course, so with them Gazebo starts again from
    the recorded state every `horizon` seconds.
    """
    present = {
        "commands": recording.commands is not None,
        "reference": recording.plan is not None,
        "effort": recording.measured.all(),
    }
    available = [name for name, there in present.items() if there]
    if not available or (source and source not in available):
        cure = (
            f"It has: {', '.join(available)}." if available else "Record the controller's topics."
        )
        what = source or "torque commands, reference or effort"
        raise PlannerError(f"{recording.path} has no {what} to replay. {cure}")
    gazebo = _Gazebo(recording, source or available[0], horizon)
    found = study(recording, gazebo.add_replay, **options)
    found.result["replay"] = {"source": gazebo.source, "horizon": plain(gazebo.horizon)}
    return found


class _Gazebo:
    def __init__(self, recording: Recording, source: str, horizon: float) -> None:
        try:
            from riem_planner.gazebo.simulation import GazeboRobot
        except ImportError:
            raise PlannerError(
                "replay needs Gazebo Harmonic's Python bindings (gz.sim8). Run it under ./run."
            ) from None
        self.source, self.horizon = source, math.inf if source == "reference" else horizon
        self._recording, period = recording, min(float(recording.periods.min()), 0.004)
        self._steps = math.ceil(period / STEP - 1e-3)
        self._period = max(period, STEP)
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self._world = GazeboRobot(recording.robot, self._period / self._steps)
        for number, handler in handlers.items():  # Gazebo has just taken them
            signal.signal(number, handler)
        recording.warnings += self._world.warnings
        if recording.robot.armature.any():
            recording.warnings.append("Gazebo has no rotor inertia, so the replay is without it.")

    def add_replay(self, estimator: RateFilter, motion: RecordedMotion) -> list[str]:
        estimate, figures, world = motion.estimate, motion.figures, self._world
        start, period = figures["start"], self._period
        times = start + period * np.arange(math.ceil(figures["duration"] / period - 1e-6) + 1)
        q, v = (
            np.column_stack([np.interp(times, estimate.times, joint) for joint in rows.T])
            for rows in (estimate.recorded, estimate.velocities)
        )
        reported = self._recording.at("velocity", times)
        v = np.where(np.isnan(reported) | ~reported.any(axis=0), v, reported)
        figures |= {"replay_rms_error": None, "replay_max_error": None}
        simulated, every = [q[0]], max(round(min(self.horizon / period, len(times))), 1)
        try:
            law = self._law(estimator, motion, times, q[0], v[0])
            for index, time in enumerate(times[:-1]):
                if index % every == 0:
                    world.reset(q[index], v[index])
                world.advance(law(time, world.positions, world.velocities), self._steps)
                simulated.append(world.positions)
        except PlannerError as error:
            return [f"the motion at {start:.2f} s is not replayed: {error}"]
        motion.other = times - start, np.array(simulated)
        apart = motion.other[1] - q
        figures["replay_rms_error"] = plain(rms(apart))
        figures["replay_max_error"] = plain(abs(apart).max(axis=0))
        return []

    def _law(
        self, estimator: RateFilter, motion: RecordedMotion, times: Array, q: Array, v: Array
    ) -> _Law:
        recording, middles = self._recording, times[:-1] + self._period / 2
        if self.source == "reference":
            if motion.reference is None or np.isnan(motion.reference).any():
                raise PlannerError("the reference does not cover it, for all joints.")
            t = motion.estimate.times
            rates = np.gradient(motion.reference, t, axis=0, edge_order=2)
            rates[-1] = 0.0
            tracker = Tracker(recording.robot, 1 / self._period)
            tracker.command(times[0], q, v)
            tracker.follow(Reference(t - t[0], motion.reference, rates))
            return tracker.command
        if self.source == "effort" or recording.commands is None:
            torques = estimator.effort(middles)
        else:
            stream, field = recording.commands
            series = stream.between(field, recording.joints, times[0] - 1, times[-1])
            held = [np.append(np.nan, u)[np.searchsorted(t, middles)] for t, u in series]
            torques = np.column_stack(held) * estimator.constants
        if np.isnan(torques).any():
            raise PlannerError("the recorded torques do not cover it.")
        rows = iter(torques)
        return lambda time, q, v: next(rows)
