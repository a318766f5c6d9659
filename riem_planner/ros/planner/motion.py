"""A trajectory that the controller is running, and what can go wrong with it."""

import math
import time
from dataclasses import dataclass
from typing import Any

from riem_planner.arrays import Array
from riem_planner.control.controller_state import ControllerState
from riem_planner.control.objects import Objects
from riem_planner.control.playhead import Playhead, difference
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError
from riem_planner.model.joint_states import MeasuredState
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.commander import NOT_FOLLOWING, Commander
from riem_planner.ros.planner.course import RuledCourse
from riem_planner.ros.planner.goals import Job
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.plans import Planned
from riem_planner.ros.statuses import Feedback, GoalError, Result

_FRESH = 0.2
"""Seconds for which the controller's last report tells where the robot should be."""


class Blind(GoalError):
    """A fault: the joint states cannot be trusted. The controller can still brake on the path."""


class Astray(GoalError):
    """A fault: the robot or the clock has left the plan. A stop has to start where the robot is."""


class Unheeded(GoalError):
    """A fault: the controller is gone, or has given the trajectory up."""


@dataclass(eq=False)
class Motion:
    """One goal's share of the robot's movement.

    Attributes:
        begins: the reference's time at which this goal's own plan begins.
        checked: the objects for which the latest check of the rest of the reference was begun.
        cleared: the latest that it is known to avoid, with the robot that it was planned for.
        ending: why the robot is braking, if it is.
        held: whether it was stopped while paused, so that no time has to pass.
        earlier: the courses of the goals that it replaced, which are followed until `begins`.
        detour: the stop by which a robot with passive joints has left its path.
        stops: where the stop that was sent ends, in words; empty if none was.
        runs_on: whether it was cancelled, but keeps to its plan for want of a stop that keeps the
            rules. An obstacle is then still a reason to brake.
        remeasured: the robot, if it has changed since the plan was made.
    """

    job: Job
    planned: Planned
    playhead: Playhead
    begins: float = 0.0
    checked: Objects | None = None
    cleared: Objects | None = None
    ending: PlannerError | None = None
    held: bool = False
    earlier: tuple[RuledCourse, ...] = ()
    detour: RuledCourse | None = None
    stops: str = ""
    runs_on: bool = False
    remeasured: Robot | None = None

    @property
    def reference(self) -> Reference:
        return self.playhead.reference

    @property
    def robot(self) -> Robot:
        """The node's, with the joints that are not planned as they were last looked at."""
        return self.remeasured or self.planned.robot

    def courses(self, begin: float, end: float) -> tuple[RuledCourse, ...]:
        """Those that the robot is on from one of the reference's times to another, in order."""
        every = [*self.earlier, RuledCourse.of(self.planned, self.begins)]
        if self.detour is not None:
            every = [*(one for one in every if one.begins < self.detour.begins), self.detour]
        begun = [one for one in every if one.begins <= begin] or every[:1]
        return (begun[-1], *(one for one in every[len(begun) :] if one.begins < end))


class Watcher:
    """Compares the joint states and the controller's state with one motion."""

    def __init__(
        self, motion: Motion, values: dict[str, Any], live: LiveRobot, commander: Commander
    ) -> None:
        self._motion, self._values, self._live, self._commander = motion, values, live, commander
        self._now = self._stamp = -math.inf
        self._advanced_at = self._followed_at = time.monotonic()
        self._paused_at = self._ended_at = math.inf

    @property
    def paused_for(self) -> float:
        """Seconds for which the controller has stood still on the way."""
        return max(self._stamp - self._paused_at, 0.0)

    def has_arrived(self) -> bool:
        """Whether the robot rests at the end. Raises Blind, Astray or Unheeded."""
        motion, link, values = self._motion, self._commander.link, self._values
        robot, playhead, reference = motion.planned.robot, motion.playhead, motion.reference
        state, stamps = self._state()
        controller = self._commander.observe(playhead, robot)
        self._check_controller()
        if not playhead.following:
            self._paused_at = math.inf
            return False
        over = link.succeeded or (motion.held and playhead.is_measured)
        t = reference.end if over else min(playhead.at(state.stamp), reference.end)
        # Each joint is judged at the time of its own reading.
        wanted = reference.at(t + playhead.rate * (stamps - state.stamp)).diagonal()
        distances = abs(difference(state.positions, wanted, robot.continuous))
        own = self._controllers_errors(controller)
        done = (t - motion.begins) / motion.planned.reference.end
        phase = Feedback.STOPPING if motion.ending else Feedback.EXECUTING
        progress = min(max(done, 0.0), 1.0)
        motion.job.report(phase, progress=progress, tracking_error=float(distances.max()))

        if stamps.max() > playhead.stamp + _FRESH and not link.succeeded:
            self._ended_at = math.inf
            return False  # the controller is silent, so where the robot should be is not known
        errors = distances if own is None or own.max() < distances.max() else own
        joint, error = robot.joint_names[errors.argmax()], float(errors.max())
        if error > values["path_tolerance"]:
            self._check_agreement(distances, own, values["path_tolerance"])
            raise _astray(f"{joint!r} is {error:.3g} off its path at {t:.2f} s (path_tolerance)")
        ended = over or playhead.time >= reference.end
        paused = playhead.rate == 0 and not ended
        self._paused_at = min(self._paused_at, state.stamp) if paused else math.inf
        self._ended_at = min(self._ended_at, state.stamp) if ended else math.inf
        speed = abs(state.velocities).max()
        if error <= values["goal_tolerance"] and speed <= values["rest_velocity"]:
            return ended and t >= reference.end
        if state.stamp > self._ended_at + values["goal_timeout"]:
            self._check_agreement(distances, own, values["goal_tolerance"])
            raise _astray(
                f"{values['goal_timeout']:g} s after the end, {joint!r} is {error:.3g} from "
                f"its goal, and the top speed is {speed:.3g} (goal_tolerance, rest_velocity)"
            )
        return False

    def _controllers_errors(self, controller: ControllerState) -> Array | None:
        """How far from its set point the controller measures each joint, if it says."""
        if controller.positions is None:
            return None
        continuous = self._motion.planned.robot.continuous
        return abs(difference(controller.positions, controller.set_point, continuous))

    def _check_agreement(self, distances: Array, own: Array | None, tolerance: float) -> None:
        """Blame the joint states, if only they put the robot off its path."""
        if own is None or own.max() > min(tolerance, distances.max() - tolerance / 2):
            return
        joint = distances.argmax()
        raise Blind(
            f"joint_states has {self._motion.planned.robot.joint_names[joint]!r} "
            f"{distances[joint]:.3g} off its path, but the controller measures it "
            f"{own[joint]:.3g} off. Check that joint_states is live.",
            Result.NO_JOINT_STATE,
        )

    def _state(self) -> tuple[MeasuredState, Array]:
        try:
            state, stamps = self._live.state_with_stamps()
            if self._live.model().joint_names != self._motion.planned.robot.joint_names:
                raise GoalError("the robot's joints have changed.", Result.NO_ROBOT)
            now = self._live.now()
            if state.stamp < self._stamp or now < self._now:
                raise _astray("time has jumped back")
            if state.stamp > self._stamp:
                self._stamp, self._advanced_at = state.stamp, time.monotonic()
            self._now = now
            self._live.check_timely(state)
        except Astray:
            raise
        except GoalError as error:
            raise Blind(str(error), error.status) from None
        return state, stamps

    def _check_controller(self) -> None:
        link, timeout = self._commander.link, self._values["state_timeout"]
        if link.failure:
            raise Unheeded(f"{link.failure}.", Result.EXECUTION_FAILED)
        # A controller that answers joint states falls silent with them, through no fault.
        silent = self._commander.reports.silence > timeout and self._live.age() < timeout / 2
        if not link.succeeded and (silent or not link.is_present()):
            why = f"the controller at {link.address} has gone, or is no longer active."
            raise Unheeded(why, Result.NO_CONTROLLER)
        # Meanwhile a trajectory may still be on its way, or the reason for giving one up.
        if self._motion.playhead.following:
            self._followed_at = time.monotonic()
        elif time.monotonic() - self._followed_at > timeout / 2:
            raise Unheeded(NOT_FOLLOWING, Result.EXECUTION_FAILED)
        if time.monotonic() - self._advanced_at > timeout * 1.25:
            raise Blind("the joint states' time has stopped.", Result.NO_JOINT_STATE)


def _astray(why: str) -> Astray:
    return Astray(f"{why}.", Result.EXECUTION_FAILED)
