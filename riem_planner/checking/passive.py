"""Checking that a trajectory needs no motor on the passive joints, and rests where they can."""

from collections.abc import Iterator

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.curves import Interpretation, Passage, SplineCurve
from riem_planner.checking.report import Fault
from riem_planner.constraints.passive_torque import SHARE, PassiveTorque
from riem_planner.model.equilibria import GOAL_TOLERANCE, REST_TOLERANCE, unbalanced
from riem_planner.model.units import joint_names
from riem_planner.planning.passive.admission import rests
from riem_planner.task import Task

_SHARE = 2 * SHARE
"""What counts as no torque. Another planner's peaks are sampled, so it is more than for a plan."""
_SET_POINT_SHARE = 0.02
"""The same for set points, whose accelerations may have to come from differences."""
_SAMPLES = 128


def passive_faults(task: Task, motion: Interpretation, passages: list[Passage]) -> list[Fault]:
    """The faults of a robot's passive joints, with the load of each phase."""
    robot = task.robot
    if not robot.has_passive:
        return []
    if (rubbing := robot.passive & (robot.friction > 0)).any():
        motion.undecided.append(
            f"the torque of the passive joint {joint_names(robot, rubbing)}: it has Coulomb "
            "friction, and may stick. Give it damping alone, or give ignore: [friction]."
        )
    is_spline = isinstance(motion, SplineCurve)
    if is_spline and motion.points.states.shape[2] == 1:
        motion.too_coarse_for("passive torque")
    spans = [
        (task.phases[run.start].robot, passages[run.start].time, passages[run.stop].time)
        for run in task.runs(lambda phase: phase.robot)
    ]
    stretches = [(load, _states(motion, begin, end)) for load, begin, end in spans]
    limits = PassiveTorque.at(stretches, _SHARE if is_spline else _SET_POINT_SHARE)
    faults: list[Fault] = []
    for (load, begin, end), limit in zip(spans, limits, strict=True):
        faults += motion.judge(load, [limit], begin, end)
    return [*faults, *_restless(task, passages)]


def _states(motion: Interpretation, begin: float, end: float) -> Array:
    """[q or v or a, sample, joint]: evenly in time, and at points, so that no wait takes all."""
    times = np.linspace(begin, end, _SAMPLES)
    if isinstance(motion, SplineCurve):
        points = motion.points.times
        points = points[(begin < points) & (points < end)]
        times = np.union1d(times, points[:: len(points) // _SAMPLES + 1])
    return np.array([motion.at(times, order) for order in range(3)])


def _restless(task: Task, passages: list[Passage]) -> Iterator[Fault]:
    for index, robot, tolerance in rests(task):
        there = passages[index]
        doubt = float((there.errors + there.doubt).max())
        motors = REST_TOLERANCE + doubt if index else None
        if why := unbalanced(robot, there.posture, max(tolerance, GOAL_TOLERANCE) + doubt, motors):
            name = task.waypoint_name(index)
            message = f"{name} is no equilibrium: at t = {there.time:.3f} s, {why}"
            yield Fault("equilibrium", (name,), there.time, None, message)
