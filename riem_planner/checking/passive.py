"""Checking that a trajectory needs no motor on the passive joints, and rests where they can."""

from collections.abc import Iterator

import numpy as np

from riem_planner.checking.curves import Interpretation, Passage, SplineCurve
from riem_planner.checking.report import Fault
from riem_planner.constraints.passive_torque import SHARE, PassiveTorque, tolerated
from riem_planner.model.equilibria import GOAL_TOLERANCE, unbalanced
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
    share, allowed = _SHARE if is_spline else _SET_POINT_SHARE, []
    for load, begin, end in spans:
        times = np.linspace(begin, end, _SAMPLES)
        q, v, a = (motion.at(times, order) for order in range(3))
        allowed.append(tolerated(load, q, v, a, share))
    limit = PassiveTorque(np.max(allowed, axis=0))
    faults = [fault for load, *ends in spans for fault in motion.judge(load, [limit], *ends)]
    return [*faults, *_restless(task, passages)]


def _restless(task: Task, passages: list[Passage]) -> Iterator[Fault]:
    for index, robot, tolerance in rests(task):
        there = passages[index]
        tolerance = max(tolerance, GOAL_TOLERANCE) + float((there.errors + there.doubt).max())
        if why := unbalanced(robot, there.posture, tolerance):
            name = task.waypoint_name(index)
            message = f"{name} is no equilibrium: at t = {there.time:.3f} s, {why}"
            yield Fault("equilibrium", (name,), there.time, None, message)
