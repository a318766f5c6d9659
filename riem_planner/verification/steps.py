"""Whether a motion does what each step of a job asks: its duration, its wait and its pose."""

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.goals.pose import ROUNDING
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.task import Phase, Step, Task

_TOLERANCE = 1e-6
"""In seconds, and in metres or radians and their rates."""
_ASSUMED = 1e-5
"""In metres and radians. A goal's own tolerance grows with the distance to another frame."""
_LEVER = 1.0
"""The most metres that are allowed for between a rounded goal's frame and the link that grips."""


def missed_step(task: Task, spline: Spline) -> str | None:
    """What the motion gets wrong in some step, in words; None if nothing."""
    for number, (step, phases) in enumerate(task.step_phases(), 1):
        first, last = spline.waypoints[[phases.start, phases.stop]]
        phase, posture = task.phases[phases[-1]], spline.knots[last, :, 0]
        fault = _mistimed(step, spline, first, last) or _misplaced(step, phase, posture)
        if not fault and number == len(task.steps) and step.pick is not None:
            fault = _overloaded(task, step, posture)
        if fault:
            return f"{fault} in step {number}"
    return None


def _mistimed(step: Step, spline: Spline, first: int, last: int) -> str | None:
    arrival = spline.times[last] - step.wait
    moving = arrival - spline.times[first]
    if step.duration is not None and abs(moving - step.duration) > _TOLERANCE:
        return f"moves for {moving:.6g} s, where {step.duration:g} s is asked,"
    if step.wait:
        # A segment is constant only if both its knots are at rest in one place.
        since = np.searchsorted(spline.times, arrival + _TOLERANCE, "right") - 1
        rest = spline.knots[last] * [1, 0, 0]
        if since < first or abs(spline.knots[since:last] - rest).max() > _TOLERANCE:
            return f"does not wait for {step.wait:g} s"
    return None


def _misplaced(step: Step, phase: Phase, posture: Array) -> str | None:
    """The loads, scenes and goals after a step hold only if it ends where they assume."""
    rounded = isinstance(phase.goal, RoundedGoal)
    measure = step.goal.miss_beyond_rounding if rounded else step.goal.miss
    if step.goal is not phase.goal and (miss := measure(phase.robot, posture)):
        return f"misses the goal by {miss}"
    metres, radians = (ROUNDING[0] + _LEVER * ROUNDING[1], ROUNDING[1]) if rounded else (0.0, 0.0)
    for frame, assumed in step.assumed.items():
        gap = assumed.actInv(phase.robot.frame_pose(posture, frame))
        distance, angle = np.linalg.norm(gap.translation), np.linalg.norm(pin.log3(gap.rotation))
        if not (distance <= metres + _ASSUMED and angle <= radians + _ASSUMED):
            return (
                f"leaves {frame!r} {1e3 * distance:.4g} mm and {np.degrees(angle):.4g}° from the "
                "pose that later steps assume,"
            )
    return None


def _overloaded(task: Task, step: Step, posture: Array) -> str | None:
    """No phase carries what the last step picks, but the arm has to hold it."""
    if (robot := step.robot_after) is None:
        return None
    over = abs(robot.gravity_torque(posture)) + robot.friction > task.limit_of(-1, "effort")
    return "cannot hold what it picks" if over.any() else None
