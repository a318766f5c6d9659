"""Whether a trajectory does what is asked at each waypoint: be there, rest, wait, be on time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from riem_planner.checking.curves import Interpretation, Passage
from riem_planner.checking.ends import STILL, most_acceleration
from riem_planner.checking.passages import missed_by
from riem_planner.checking.report import Fault, limit_fault
from riem_planner.checking.targets import NEAR, describe_miss, gaps_to_goal
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.model.units import amount
from riem_planner.task import Task
from riem_planner.verification.limits import Breach

_ON_TIME = 1e-4
"""Seconds by which a duration or a wait may be off."""
_STAYS = 1e-5
"""How far a joint may move during a wait, in rad or m."""


def waypoint_faults(task: Task, motion: Interpretation, passages: list[Passage]) -> Iterator[Fault]:
    """The start, the via points and the goals that are missed."""
    for index, passage in enumerate(passages):
        name = task.waypoint_name(index)
        if gap := missed_by(task.robot, passage):
            via = not task.steps and 0 < index < len(task.phases)
            miss = describe_miss(task.robot, passage.goal, passage.posture)
            message = f"{name} is missed by {miss}, at t = {passage.time:.3f} s"
            if via and index > 1:
                message += f", the nearest that the motion comes after via point {index - 1}"
            kind = "via" if via else "goal" if index else "start"
            subject = f"step {index}" if task.steps and index else name
            yield Fault(kind, (subject,), passage.time, gap, message)
        elif gaps_to_goal(task.robot, passage.goal, passage.posture[None])[0] > NEAR:
            motion.too_coarse_for(name)
        elif not task.shortest_way:
            yield from _whole_turns(task, name, passages[0], passage)


def timing_faults(task: Task, motion: Interpretation, passages: list[Passage]) -> Iterator[Fault]:
    """The durations, rests and waits that are not as the request has them."""
    if task.duration is not None:
        yield from _duration("the motion", task.duration, passages[0], passages[-1])
    for index, (step, (begin, end)) in enumerate(zip(task.steps, pairwise(passages), strict=False)):
        name = f"step {index + 1}"
        if step.duration is not None and (step.stands_for or not step.stands_still):
            yield from _duration(name, step.duration + step.wait, begin, end)
        if task.phases[index].rest and index + 1 < len(task.steps):  # `end_faults` has the last
            yield from _rest(task, index, motion, end)
        if step.wait:
            yield from _wait(name, step.wait, motion, begin, end)


def last_load_faults(task: Task, end: Passage) -> Iterator[Fault]:
    """No motion follows the last step's pick, but the arm has to hold it."""
    if task.steps and task.steps[-1].pick is not None and (robot := task.steps[-1].robot_after):
        most = task.limit_of(-1, "effort")
        over = abs(robot.gravity_torque(end.posture)) + robot.friction - most
        for joint in np.flatnonzero(over > 0).tolist():
            breach = Breach(JointLimit("effort", -most, most), joint, end.time, float(over[joint]))
            yield limit_fault(robot, breach)


def _whole_turns(task: Task, name: str, start: Passage, passage: Passage) -> Iterator[Fault]:
    """The continuous joints that are at a goal, but have not turned as often as it asks."""
    asked = passage.goal.joints(len(task.start)) - task.start
    off = np.nan_to_num(abs(passage.posture - start.posture - asked))
    for joint in np.flatnonzero(off > np.pi).tolist():
        message = (
            f"{name} is missed by {off[joint] / (2 * np.pi):.0f} × 360° in "
            f"{task.robot.joint_names[joint]!r}, at t = {passage.time:.3f} s"
        )
        yield Fault("goal", (name,), passage.time, float(off[joint]), message)


def _duration(name: str, asked: float, begin: Passage, end: Passage) -> Iterator[Fault]:
    taken = end.time - begin.time
    if abs(taken - asked) > _ON_TIME + max(begin.leeway, end.leeway):
        message = f"{name} takes {taken:.4g} s, where {asked:g} s is asked"
        yield Fault("duration", (name,), end.time, abs(taken - asked), message)


def _rest(task: Task, index: int, motion: Interpretation, end: Passage) -> Iterator[Fault]:
    time, step, loads = end.time, task.steps[index], task.phases[index : index + 2]
    most = np.max([most_acceleration(one.robot, task.limits, end.posture) for one in loads], axis=0)
    speeds = motion.least_speeds(time, most)
    if speeds[joint := int(speeds.argmax())] > STILL:
        does = "picks" if step.pick else "places" if step.place else "has to rest"
        speed = amount(speeds[joint], "velocity", task.robot, joint)
        message = (
            f"step {index + 1} {does} at t = {time:.3f} s, while "
            f"{task.robot.joint_names[joint]!r} moves at {speed} or more"
        )
        yield Fault("rest", (f"step {index + 1}",), time, float(speeds[joint]), message)


def _wait(
    name: str, asked: float, motion: Interpretation, begin: Passage, end: Passage
) -> Iterator[Fault]:
    since, latest = begin.time, end.time + end.leeway
    times = motion.sample_times(max(latest - asked + _ON_TIME, since), end.time)
    if len(times):
        postures = motion.at(times)
        moving = (abs(postures - postures[-1]) > _STAYS + 2 * end.errors).any(axis=1)
        since = float(times[moving].max(initial=since))
    if (stays := latest - since) <= asked - _ON_TIME / 2:
        message = (
            f"{name} waits for at most {stays:.3g} s before t = {end.time:.3f} s, where "
            f"{asked:g} s is asked"
        )
        yield Fault("wait", (name,), end.time, asked - stays, message)
