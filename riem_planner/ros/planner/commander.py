"""Everything that is sent to the controller, each time from the state that it reports itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trajectory_msgs.msg import JointTrajectory

from riem_planner.arrays import Array
from riem_planner.control.controller_state import (
    ControllerState,
    set_point_speeds,
    whole_turns,
    why_not_start,
)
from riem_planner.control.handover import LONGEST_DELIVERY, Entry, Timing, entry_at
from riem_planner.control.playhead import Playhead, difference
from riem_planner.control.reference import Reference, standstill
from riem_planner.control.transitions import approached, halt_from, stopped_at_scaling
from riem_planner.inputs.values import choice
from riem_planner.model.robot import Robot
from riem_planner.ros.messages import to_stamp, to_trajectory
from riem_planner.ros.planner.controller_link import ControllerLink
from riem_planner.ros.planner.controller_reports import ControllerReports
from riem_planner.ros.planner.inbox import NodeClock
from riem_planner.ros.planner.plans import EFFORTS, Planned
from riem_planner.ros.planner.waiting import DISCOVERY_TIME, Waiter
from riem_planner.ros.running import ClosableNode
from riem_planner.ros.statuses import GoalError, Result

NOT_FOLLOWING = (
    "the controller does not follow the trajectory: it was restarted, has given the trajectory up, "
    "or obeys another client. See its log."
)
_MOST_SHIFT = 2e-4
"""Seconds by which a new trajectory may be known to be off the running one, at the first try."""


@dataclass(frozen=True)
class _Start:
    """A motion from rest whose time of entry the controller has not yet shown.

    Attributes:
        record: the plan's points, which are published once that time is known.
        answered: the stamp of the report upon which it was sent.
    """

    record: JointTrajectory
    answered: float


class Commander:
    """Sends one motion's trajectories so that the controller's command does not step.

    Its caller makes sure that only one of the methods that send runs at a time.

    Attributes:
        building: the seconds that the latest splice took to make its message.
    """

    def __init__(
        self, node: ClosableNode, values: dict[str, Any], clock: NodeClock, waiter: Waiter
    ) -> None:
        self._values, self._clock, self._waiter = values, clock, waiter
        self._logger = node.get_logger()
        self.effort = choice(values["effort"], EFFORTS, "effort")
        self.link = ControllerLink(node, values, waiter)
        self.reports = ControllerReports(node, clock, values["controller"])
        self.timing = Timing(values["delivery_margin"])
        self._record = node.create_publisher(JointTrajectory, "~/executed_trajectory", 10)
        self._turns: Array | float = 0.0
        """What the controller adds to the motion's angles; see `whole_turns`."""
        self._start: _Start | None = None
        self.building = 0.0

    def check_alive(self) -> None:
        """Refuse a controller that is absent or inactive."""
        self.link.require()
        try:
            self.reports.check_alive(self._values["state_timeout"])
        except GoalError as error:
            raise GoalError(f"{error}{self.link.others()}", error.status) from None

    def check_agrees(self, robot: Robot, start: Array) -> list[ControllerState]:
        """Refuse a start at which the controller does not rest. Returns its latest states."""
        states = self.reports.states(robot.joint_names)
        keys = ("start_tolerance", "goal_tolerance", "rest_velocity")
        if why := why_not_start(robot, states, start, **{key: self._values[key] for key in keys}):
            raise GoalError(why, Result.START_MISMATCH)
        return states

    async def prepare(self, planned: Planned, cancelled: Callable[[], bool]) -> None:
        """Do all that has to be waited for before `start`."""
        if self.timing.preparation is None:
            await self._rehearse_stop(planned)
        if self.reports.silence == math.inf:
            await self._waiter.until(lambda: cancelled() or self.reports.is_fresh(), DISCOVERY_TIME)
        if not cancelled():
            await self._await_state()
            await self.link.begin(planned.robot.joint_names)

    async def start(self, planned: Planned, check: Callable[[], None]) -> Playhead:
        """Send a plan from rest, unless `check` raises.

        It has no stamp, so it begins when it arrives, however late, and at any speed scaling.
        """
        robot, plan, reports = planned.robot, planned.reference, self.reports
        while True:
            check()
            await self._await_state()
            states = self.check_agrees(robot, plan.positions[0])
            command = states[-1].command
            self._turns = whole_turns(robot, states[-1], plan.positions[0])
            # With passive joints no approach is possible, and the controller's gains need none.
            held = plan.positions[0] if robot.has_passive else command - self._turns
            whole = approached(plan, held, planned.task.limits, reports.period)
            origin = float(whole.times[0])
            message = self._message(planned, whole.shifted(-origin))
            answered = reports.block_until(reports.now() + 1e-6)
            states = self.reports.states(robot.joint_names)
            drift = self._values["rest_velocity"] * reports.period
            if reports.is_fresh() and abs(states[-1].command - command).max() <= drift:
                self.check_agrees(robot, plan.positions[0])
                break
            await self._waiter.tick()
        await self.link.send(message)
        playhead = Playhead(whole, robot.continuous, answered, origin)
        playhead.change(whole, origin)
        self._start = _Start(self._as_recorded(planned, plan), answered)
        return playhead

    def observe(self, playhead: Playhead, robot: Robot) -> ControllerState:
        """Show the playhead the controller's latest set points, and return its latest state."""
        states = self.reports.states(robot.joint_names)
        for state in states:
            playhead.see(state.stamp, state.set_point, state.time, state.set_velocities)
        if self._start is not None:
            self._time_start(self._start, playhead, states[-1])
        return states[-1]

    async def await_following(self, playhead: Playhead, robot: Robot) -> None:
        """Return when fresh reports show the controller on the trajectory; raise if they do not."""

        def is_following() -> bool:
            self.observe(playhead, robot)
            return playhead.following and playhead.is_measured and self.reports.is_fresh()

        if is_following():
            return
        await self._await_state()
        patience = self._values["state_timeout"] / 2
        if not await self._waiter.until(lambda: self.link.failure or is_following(), patience):
            raise GoalError(NOT_FOLLOWING, Result.EXECUTION_FAILED)
        if self.link.failure:
            raise GoalError(f"{self.link.failure}.", Result.EXECUTION_FAILED)

    def earliest(self, playhead: Playhead, preparation: float) -> float:
        """The reference's first time that can change, if this many seconds pass before sending."""
        reports = self.reports
        if 0 < playhead.rate != 1:  # `splice` will wait for a report
            preparation += reports.period
        return self.timing.earliest(playhead, reports.now() + preparation, reports.period)

    async def splice(
        self,
        planned: Planned,
        playhead: Playhead,
        reference: Reference,
        parting: float,
        most_scaling: float = math.inf,
    ) -> bool:
        """Have the controller go on along `reference`, which is the running curve until `parting`.

        Returns False, having sent nothing, if it is too late for that, if the speed scaling has
        passed the most for which the reference was made, or if the controller's state disagrees.
        """
        reports, most_shift, ahead = self.reports, _MOST_SHIFT, self.building

        def agrees() -> bool:
            self.observe(playhead, planned.robot)
            known = playhead.following and playhead.is_measured and reports.is_fresh()
            return known and playhead.rate <= most_scaling * 1.02

        while agrees():
            # Under speed scaling the cycle of arrival matters. It can be foreseen if the message
            # is ready beforehand, and leaves just when a certain report, its cue, has come.
            began, period = self._clock.now(), reports.period
            cycles = math.ceil((reports.now() + 1.25 * ahead - playhead.stamp) / period)
            cue = playhead.stamp + max(cycles, 1) * period
            arrival = cue + self.timing.delivery(period)
            entry = entry_at(playhead, reference, arrival)
            message = self._message(planned, entry.points, entry.stamp)
            ahead = self.building = max(self._clock.now() - began, 0.0)
            if 0 < playhead.rate != 1:
                reports.block_until(cue - period / 2)
            if not agrees() or self.timing.earliest(playhead, reports.now(), period) > parting:
                break
            late = max(playhead.stamp, reports.now() - period / 2) - cue
            if entry.shift(playhead, arrival, late) <= most_shift:
                await self._replace(planned, playhead, reference, entry, message)
                return True
            most_shift *= 2
        return False

    async def hold(self, planned: Planned, playhead: Playhead) -> bool:
        """Have a paused controller stay at its command after the pause; False if it is over."""
        command = self.observe(playhead, planned.robot).command
        rest = standstill(command - self._turns, playhead.time)
        entry = Entry(standstill(rest.positions[0]), float(rest.times[0]), 0.0, playhead.time)
        message = self._message(planned, entry.points)
        latest = self.observe(playhead, planned.robot)
        if not self.reports.is_fresh() or abs(latest.command - command).max() > 1e-9:
            return False
        await self._replace(planned, playhead, rest, entry, message)
        return True

    async def halt(self, planned: Planned, playhead: Playhead) -> Reference:
        """Send a straight stop from the state that the controller measures, and return it."""
        await self._await_state()
        reports, robot = self.reports, planned.task.robot
        states = reports.states(robot.joint_names)
        delay = reports.now() - states[-1].stamp + self.timing.delivery(reports.period)
        stop = halt_from(robot, states, playhead.rate, delay, self._values["rest_velocity"])
        stop = replace(stop, positions=stop.positions - self._turns)
        await self.link.send(self._message(planned, stop))
        self._publish(self._as_recorded(planned, stop), reports.now())
        return stop

    def abandon(self, planned: Planned, playhead: Playhead, halting: bool) -> bool:
        """Have the controller hold at once, however abrupt that is. Returns whether it was told.

        The topic has no cancel. There the hold is a trajectory, which needs the controller's state.
        `halting` says that the controller has left the playhead's curve for a halt of ours.
        """
        if not self.link.is_topic:
            self.link.cancel()
            return True
        if not self.reports.is_fresh():
            return False
        state = self.observe(playhead, planned.robot)
        place = state.command - self._turns
        if set_point_speeds(self.reports.states(planned.robot.joint_names)).any() and not halting:
            if not playhead.following:  # it obeys another client
                return False
            arrival = self.reports.now() + self.timing.delivery(self.reports.period)
            place = place + difference(
                playhead.reference.at(playhead.at(arrival)),
                state.set_point,
                planned.robot.continuous,
            )
        self.link.publish(self._message(planned, standstill(place)))
        return True

    def finish(self) -> None:
        """Publish the record of a start whose entry was never seen, with the time of sending."""
        start, self._start = self._start, None
        if start is not None:
            self._record.publish(_stamped(start.record, start.answered))

    async def _await_state(self) -> None:
        """Return when the controller's state is fresh, or raise if it is silent too long."""
        reports = self.reports
        if not reports.is_fresh():
            patience = max(self._values["state_timeout"] - reports.silence, 0.0)
            if not await self._waiter.until(reports.is_fresh, patience):
                self.check_alive()
                raise reports.unheard()

    async def _replace(
        self,
        planned: Planned,
        playhead: Playhead,
        reference: Reference,
        entry: Entry,
        message: JointTrajectory,
    ) -> None:
        sent_at = self.reports.now()
        await self.link.send(message)
        waited, allowed = self.reports.now() - sent_at, self.timing.deadline(self.reports.period)
        if waited > allowed and playhead.rate > 0:
            self._logger.warning(
                f"the controller took up to {waited:.3f} s to accept a trajectory, and "
                f"{allowed:.3f} s were allowed. Its command may have jumped. Raise delivery_margin."
            )
        playhead.change(reference, entry.origin)
        self._publish(self._as_recorded(planned, entry.points), entry.stamp or sent_at)

    def _time_start(self, start: _Start, playhead: Playhead, latest: ControllerState) -> None:
        """Note when the controller entered the first trajectory, once it says so or moves."""
        gone, rate = playhead.time - playhead.origin, playhead.rate
        if latest.began is not None:
            entered = latest.began if latest.began >= start.answered else None
        else:
            moving = playhead.is_measured and rate > 0 and gone > 2 * rate * self.reports.period
            entered = playhead.stamp - gone / rate if moving else None
        if entered is not None and playhead.following:
            self._start = None
            self.timing.delivered(entered - start.answered)
            self._publish(start.record, entered - playhead.origin / (rate or 1.0))
        elif latest.stamp > start.answered + LONGEST_DELIVERY:
            self.finish()

    async def _rehearse_stop(self, planned: Planned) -> None:
        """Time a stop that is not sent, so that the first real one knows how far to look ahead."""
        plan = planned.reference
        search = partial(stopped_at_scaling, planned.task.robot, plan, 0.4 * plan.end, 1.0)
        await self._waiter.in_thread(search)  # the first for a robot is slower
        began = self._clock.now()
        self._as_recorded(planned, search())
        self.timing.prepared(self._clock.now() - began)

    def _message(self, planned: Planned, points: Reference, stamp: float = 0.0) -> JointTrajectory:
        # A controller keeps applying the last point's effort, so that point must not accelerate.
        sent = planned.with_effort(
            points if self.effort == "none" else points.settled(), self.effort
        )
        sent = replace(sent, positions=sent.positions + self._turns)
        return _stamped(to_trajectory(sent, planned.robot.joint_names), stamp)

    def _as_recorded(self, planned: Planned, points: Reference) -> JointTrajectory:
        return to_trajectory(planned.with_effort(points, self.effort), planned.robot.joint_names)

    def _publish(self, record: JointTrajectory, stamp: float) -> None:
        self.finish()
        self._record.publish(_stamped(record, stamp))


def _stamped(message: JointTrajectory, stamp: float) -> JointTrajectory:
    message.header.stamp = to_stamp(stamp)
    return message
