"""One motion at a time: whether it may start, what replaces it, and every way in which it ends."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference
from riem_planner.control.speed_cap import SpeedCap
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import Robot
from riem_planner.ros.parameters import Parameter
from riem_planner.ros.planner.braking import brake
from riem_planner.ros.planner.commander import Commander
from riem_planner.ros.planner.goals import Job
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.lookout import Lookout, no_room
from riem_planner.ros.planner.motion import Astray, Blind, Motion, Watcher
from riem_planner.ros.planner.passive import check_controller
from riem_planner.ros.planner.plans import Planned
from riem_planner.ros.planner.waiting import Turns, Waiter
from riem_planner.ros.running import ClosableNode
from riem_planner.ros.statuses import GoalError, Result
from riem_planner.task import Task

PARAMETERS = (
    Parameter("controller", "tracking_controller", "Name of the joint trajectory controller"),
    Parameter("interface", "action", "The controller's 'action', or its 'topic'"),
    Parameter("effort", "none", "Torques in trajectories: 'none', 'full' or 'without_gravity'"),
    Parameter("max_velocity_scaling", 1.0, "Cap on every goal's velocity_scaling", (1e-3, 1.0)),
    Parameter("state_timeout", 1.0, "Seconds after which a joint state is stale", (0.01, 600.0)),
    Parameter("start_tolerance", 0.01, "Most distance of a joint from its start", (0.0, 0.1)),
    Parameter("path_tolerance", 0.25, "Most distance of a joint from its path", (1e-4, 10.0)),
    Parameter("goal_tolerance", 0.01, "Most distance of a joint from its goal", (1e-6, 1.0)),
    Parameter("rest_velocity", 0.02, "Most speed of a joint that is at rest", (1e-6, 1.0)),
    Parameter("goal_timeout", 2.0, "Seconds to settle after the trajectory's end", (0.0, 600.0)),
    Parameter("pause_timeout", 30.0, "Seconds for which speed scaling may be 0", (0.1, 86400.0)),
    Parameter("delivery_margin", 0.02, "Seconds by which a stop may be delayed", (0.0, 0.5)),
)
MOST_SCALING = 1.1
"""A controller that runs trajectories faster than this breaks their limits."""
_LEAST_RATE = 0.05
_LEFT = "The robot is left to the controller's hold."
_HALTED = (
    "The robot is left to the controller's halt, which damps the swing. That is not checked for "
    "collisions, and keeps no clearance and no constraint."
)
_UNTOLD = "Nothing more is sent, so the controller goes on with whatever it is running."


class Blocked(PlannerError):
    """The scene has changed so that a motion is no longer free. The robot rests."""


class Execution:
    """Runs one motion at a time.

    Attributes:
        motion: the one that is under way.
        faults: how many have ended in a failure.
    """

    def __init__(
        self,
        node: ClosableNode,
        values: dict[str, Any],
        live: LiveRobot,
        waiter: Waiter,
        objects: Callable[[], Objects],
    ) -> None:
        self._node, self._values, self._live, self._waiter = node, values, live, waiter
        self._objects = objects
        self.commander = Commander(node, values, live.clock, waiter)
        self.cap = SpeedCap(values["max_velocity_scaling"])
        self.motion: Motion | None = None
        self.faults = 0
        self._starting = False
        self._command = Turns(waiter)
        """Held from deciding on a trajectory until the controller has it."""

    @property
    def is_moving(self) -> bool:
        """Whether a motion is under way, or is just being sent."""
        return self._starting or self.motion is not None

    def check(self, task: Task) -> None:
        """Refuse what must not be executed, whatever its plan."""
        if not task.check_limits:
            raise PlannerError("a plan that ignores limits is never executed.")
        if np.any(task.goal_velocity != 0):
            raise PlannerError("a motion to execute must end at rest. Remove the goal's velocity.")
        self.check_limits_known(task.robot)

    def check_limits_known(self, robot: Robot) -> None:
        unknown = np.array(robot.joint_names)[np.isinf(robot.limits.acceleration) & ~robot.passive]
        if unknown.size and not self._live.clock.is_simulated:
            raise PlannerError(
                f"{', '.join(unknown)}: no acceleration limit is known, and nothing is executed on "
                "hardware without. Give 'limits' a joint_limits.yaml; in simulation, set "
                "use_sim_time."
            )
        if self.commander.effort != "none":
            robot.require_masses(f"effort: {self.commander.effort}")
        self.cap.check_applies(robot)

    def check_start(self, task: Task) -> None:
        """Refuse a start other than where the joint states have the robot at rest."""
        state, names, values = self._live.state(), task.robot.joint_names, self._values
        self._live.check_clock()
        distance, speed = abs(state.positions - task.start), abs(state.velocities)
        if abs(task.start_velocity).max() > values["rest_velocity"]:
            why = "a motion to execute must start at rest."
        elif _starts_with_a_jolt(task):
            why = "a robot at rest has no acceleration, and its limits on jerk or torque rate "
            why += "forbid a jump to one. Remove start_acceleration."
        elif self.motion is not None:
            why = "the robot is under way. Wait until it rests, or leave the start empty."
        elif speed.max() > values["rest_velocity"]:
            why = f"{names[speed.argmax()]!r} is moving at {speed.max():.3g} (rest_velocity). "
            why += "Wait until the robot rests."
        elif distance.max() > values["start_tolerance"]:
            why = f"{names[distance.argmax()]!r} is {distance.max():.3g} away from the start "
            why += "(start_tolerance). Leave the start empty to plan from where the robot is."
        else:
            return
        raise GoalError(why, Result.START_MISMATCH)

    def ahead(self, motion: Motion, lead: float) -> float:
        """The reference's earliest time that can change, if that takes `lead` seconds to decide."""
        playhead = motion.playhead
        self.commander.observe(playhead, motion.planned.robot)
        earliest = self.commander.earliest(playhead, lead)
        return earliest + lead * max(_LEAST_RATE - playhead.rate, 0.0)

    async def start(self, job: Job, planned: Planned, checked: Objects | None) -> Motion:
        """Start from rest, once the plan is known to avoid the objects as they are now.

        A change during that check is left to `follow`, since a camera's changes may never cease.
        """
        async with self._command.take():
            self.check_start(planned.task)
            await check_controller(self._node, self._values, self._waiter, planned.robot)
            await self.commander.prepare(planned, lambda: job.cancelled)
            if checked is not self._objects():
                self._check_load(planned)
                cleared, checked = checked, self._objects()
                if cause := await self._obstruction(planned, planned.reference, cleared):
                    raise Blocked(f"the scene has changed: {cause}.", Status.COLLISION)

            def check() -> None:
                self._check_load(planned)
                job.check_cancelled()
                self.check_start(planned.task)

            self._starting = True
            try:
                playhead = await self.commander.start(planned, check)
            finally:
                self._starting = False
            self.motion = Motion(job, planned, playhead, checked=checked, cleared=checked)
            return self.motion

    async def replace(
        self,
        job: Job,
        planned: Planned,
        old: Motion,
        known: Reference,
        base: Reference,
        join: float,
    ) -> Motion | None:
        """Follow `base` until `join`, and then the plan; None if it is too late, or now blocked.

        `base` is `known`, which `old` was following, or a stop along it.
        """
        whole = base.then(planned.reference.shifted(join))
        changed = planned.objects is not self._objects()
        if changed and await self._obstruction(planned, planned.reference, planned.objects):
            return None
        async with self._command.take():
            job.check_cancelled()
            if self.motion is not old or old.reference is not known or old.held:
                return None
            parting = min(_parting(known, whole), join)
            if not await self.commander.splice(planned, old.playhead, whole, parting):
                return None
            cleared, earlier = _cleared(old, planned), old.courses(old.playhead.time, join)
            self.motion = Motion(job, planned, old.playhead, join, cleared=cleared, earlier=earlier)
            return self.motion

    async def follow(self, motion: Motion) -> None:
        """Return when the robot rests at the motion's end; raise with the reason otherwise."""
        watcher = Watcher(motion, self._values, self._live, self.commander)
        lookout = Lookout(motion, self._live, self._waiter, self._objects)
        while True:
            async with self._command.take():
                if self.motion is not motion:
                    if motion.job.cancelled:
                        why = f"{motion.job.why_cancelled}, and a newer goal has taken over."
                        raise PlannerError(why, Status.CANCELLED)
                    raise GoalError("a newer goal has taken over.", Result.REPLACED)
                try:
                    arrived = await self._step(motion, watcher, lookout)
                except Exception as error:
                    try:
                        raise await self._fail(motion, error) from None
                    finally:
                        self.motion, self.faults = None, self.faults + 1
                if arrived:
                    self.motion = None
                    self.commander.finish()
                    if motion.ending:
                        raise motion.ending
                    return
            await self._waiter.tick()

    async def _step(self, motion: Motion, watcher: Watcher, lookout: Lookout) -> bool:
        arrived, cause = watcher.has_arrived(), lookout.obstruction()
        if arrived and not lookout.is_busy:
            return True
        if motion.playhead.following:
            await self._brake_if_needed(motion, watcher, cause)
        if not arrived or motion.checked is None:
            lookout.look()
        return False

    async def _brake_if_needed(self, motion: Motion, watcher: Watcher, cause: str | None) -> None:
        job, scaling = motion.job, motion.playhead.steady_rate or 0.0

        async def stop() -> str:
            return f"the robot rests {await self._brake(motion, watcher.has_arrived)}"

        if motion.ending:
            if cause and motion.runs_on:
                motion.runs_on = False
                why = f"{job.why_cancelled}, and then the scene changed: {cause}; {await stop()}."
                motion.ending = PlannerError(why, Status.CANCELLED)
            elif watcher.paused_for and not motion.held:  # it must not go on when the pause ends
                await stop()
        elif job.cancelled:
            motion.ending = PlannerError(f"{job.why_cancelled}; {await stop()}.", Status.CANCELLED)
            motion.runs_on = motion.robot.has_passive and motion.detour is None
        elif cause:
            why = f"the scene has changed: {cause}; {await stop()}."
            motion.ending = Blocked(why, Status.COLLISION)
        elif watcher.paused_for > self._values["pause_timeout"]:
            why = f"the controller has been paused for too long; {await stop()} (pause_timeout)."
            motion.ending = GoalError(why, Result.EXECUTION_FAILED)
        elif scaling > MOST_SCALING:
            why = f"the controller's speed scaling of {scaling:.2g} breaks the plan's limits; "
            why += f"{await stop()}. Set it to 1 or less."
            motion.ending = GoalError(why, Result.EXECUTION_FAILED)

    async def _brake(self, motion: Motion, watch: Callable[[], object] | None) -> str:
        return await brake(motion, self.commander, self._waiter, self._objects, watch)

    async def _obstruction(
        self,
        planned: Planned,
        curve: Reference,
        cleared: Objects | None = None,
        clearance: float | None = None,
    ) -> str | None:
        check = partial(planned.obstruction, curve, self._objects(), cleared, clearance)
        return await self._waiter.in_thread(check)

    def _check_load(self, planned: Planned) -> None:
        if self._objects().carried != planned.objects.carried:
            raise Blocked("the robot carries other objects than it did for this plan.")

    async def _fail(self, motion: Motion, error: Exception) -> Exception:
        """Stop the robot as well as the fault allows, and return what ends the goal."""
        planned, commander, outcome, halting = motion.planned, self.commander, "", False
        trouble = ""
        try:
            if isinstance(error, Blind):
                outcome = f"The robot was told to stop {await self._brake(motion, None)}."
            elif isinstance(error, Astray) and not planned.robot.has_passive:
                stop, halting = await commander.halt(planned, motion.playhead), True
                if cause := await self._obstruction(planned, stop, clearance=0.0):
                    raise no_room(cause)
                outcome = "The robot was told to stop where it is."
        except PlannerError as second:
            trouble = f" It could not be braked: {second}"
        finally:
            commander.finish()
            if not outcome:
                outcome = _UNTOLD
                with suppress(PlannerError):
                    if commander.abandon(planned, motion.playhead, halting):
                        outcome = _HALTED if planned.robot.has_passive else _LEFT
        if isinstance(error, PlannerError):
            return GoalError(f"{error}{trouble} {outcome}", error.status)
        return error


def _starts_with_a_jolt(task: Task) -> bool:
    limits, acceleration = task.robot.limits, task.start_acceleration
    smooth = np.isfinite([limits.jerk, limits.effort_rate]).any()
    return bool(smooth and acceleration is not None and acceleration.any())


def _cleared(old: Motion, planned: Planned) -> Objects | None:
    """The objects that both a plan and the way to its start are known to avoid, if any."""
    own = planned.keywords.keys() & {"scene", "attached"} or planned.amended
    same = old.cleared is planned.objects and old.planned.robot is planned.robot
    return planned.objects if same and old.planned.task.check_collisions and not own else None


def _parting(old: Reference, new: Reference) -> float:
    """The time until which two references are the same curve."""
    times = new.times[new.times <= old.end]
    same = abs(np.subtract(old.state(times), new.state(times))).max(axis=(0, 2)) < 1e-7
    return float(times[max(int(np.argmin([*same, False])) - 1, 0)])
