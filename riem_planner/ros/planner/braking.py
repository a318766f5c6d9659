"""Braking on the path, as early as the controller can be reached."""

from collections.abc import Callable

import numpy as np

from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference
from riem_planner.control.stop_warnings import holds_when_slower
from riem_planner.control.transitions import stopped_at_scaling
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.commander import Commander
from riem_planner.ros.planner.motion import Motion
from riem_planner.ros.planner.passive_braking import PassiveBraking
from riem_planner.ros.planner.waiting import Waiter

PAUSE_WATCH = 0.05
"""Seconds for which a pause has to go on after the decision to stop. Whoever ends a pause and
cancels in one breath must not get a dead stop, and meanwhile the arm rests."""
_ON_PATH = "on its path"


def warm_up() -> None:
    """Compile the search for a stop, or load it, before there is a motion to stop."""
    pendulum = Robot.from_urdf("package://riem_planner/urdf/double_pendulum.urdf")
    positions, still = np.array([[0.0, 0.0], [0.2, 0.0]]), np.zeros((2, 2))
    stopped_at_scaling(pendulum, Reference(np.array([0.0, 2.0]), positions, still, still), 1.0, 1.0)


async def brake(
    motion: Motion,
    commander: Commander,
    waiter: Waiter,
    objects: Callable[[], Objects],
    watch: Callable[[], object] | None,
) -> str:
    """Replace the trajectory by one that is the same until it brakes.

    Returns where it ends and what it does not keep, in words that follow "the robot rests".

    The search holds up the node's other callbacks: a thread would take longer to hand back.
    That of a robot with passive joints does not, and `PassiveBraking` has the last two arguments.
    """
    if motion.planned.robot.has_passive:
        return await PassiveBraking(motion, commander, waiter, objects, watch).run()
    planned, playhead, timing = motion.planned, motion.playhead, commander.timing
    reports, allowance = commander.reports, timing.preparation or 0.0
    while True:
        await commander.await_following(playhead, planned.robot)
        if playhead.rate == 0:
            if await _stays_paused(motion, commander, waiter):
                motion.held = await commander.hold(planned, playhead)
            if motion.held:
                return _ON_PATH
            await waiter.catch_up()
            continue
        began, running, scaling = reports.now(), motion.reference, playhead.rate_bound
        earliest = commander.earliest(playhead, allowance)
        stop = stopped_at_scaling(planned.task.robot, running, earliest, scaling)
        if stop is running:
            return motion.stops or "at its goal, since no earlier stop keeps the limits"
        search = reports.now() - began
        sent = await commander.splice(planned, playhead, stop, earliest, scaling)
        timing.prepared(search + commander.building)
        if sent:
            motion.stops = _ON_PATH + _unheeded(motion, earliest, stop.end)
            return motion.stops
        allowance = 1.5 * max(allowance, search + commander.building, reports.period)  # too late


def _unheeded(motion: Motion, begin: float, end: float) -> str:
    """Words on the rules that hard braking may break between two times; empty if there are none.

    The stop is nowhere ahead of the plan, so it is in no step that the plan begins later.
    """
    names = []
    for course in motion.courses(begin, end):
        task = course.planned.task
        for kind in ("acceleration", "jerk", "effort"):
            if (getattr(task.limits, kind) < getattr(task.robot.limits, kind)).any():
                names.append(f"{kind}_scaling")
        for rules in course.ahead(begin):
            for one in rules.phase.constraints:
                if not holds_when_slower(one, rules.phase.robot):
                    scaled = isinstance(one, JointLimit)
                    names.append(
                        rules.named(f"{one.name}_scaling") if scaled else rules.name_of(one)
                    )
            if rules.end >= end:
                break
    listed = " and ".join(dict.fromkeys(names))
    return listed and f", by braking at the joints' own limits, which may break {listed}"


async def _stays_paused(motion: Motion, commander: Commander, waiter: Waiter) -> bool:
    playhead, until = motion.playhead, commander.reports.now() + PAUSE_WATCH

    def is_known() -> bool:
        commander.observe(playhead, motion.planned.robot)
        return playhead.rate > 0 or playhead.stamp >= until

    await waiter.until(is_known, 10 * PAUSE_WATCH)  # simulated time may stand still
    return playhead.rate == 0 and playhead.following
