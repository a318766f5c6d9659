"""The controller's topic controller_state, as the planner node reads it."""

import math
import statistics
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.node import Node

from riem_planner.arrays import Array
from riem_planner.control.controller_state import ControllerState
from riem_planner.ros.messages import seconds
from riem_planner.ros.planner.inbox import Inbox, NodeClock
from riem_planner.ros.planner.live_robot import MOST_SKEW
from riem_planner.ros.statuses import GoalError, Result

FRESH = 0.05
"""Seconds for which a report is taken to tell what the controller is doing."""
_DEPTH = 3
_LONGEST_GAP = 0.5
_MOST_AHEAD = 0.1
"""How far a command may be from the set point, in rad or m, to count as that of the next cycle."""
_POLL = 1e-4
_SLOWEST_CYCLE = 0.25
"""Seconds of the wall clock for which a slow simulation's next report is waited for."""


class ControllerReports:
    """The last few reports, which are read only when they are asked for.

    A controller of ros2_control reports in every cycle while it is active, and never otherwise.
    Its `speed_scaling_factor` is not read: older releases lack it, and UR's may always state 1.
    """

    def __init__(self, node: Node, clock: NodeClock, controller: str) -> None:
        self._clock = clock
        kind, topic = JointTrajectoryControllerState, f"{controller}/controller_state"
        self._inbox = Inbox(node, kind, topic, _DEPTH)
        self._messages: deque[Any] = deque(maxlen=_DEPTH)
        self._stamps: deque[float] = deque(maxlen=_DEPTH)
        self._periods: deque[float] = deque(maxlen=31)
        self._arrival = -math.inf

    def states(self, joint_names: Sequence[str]) -> list[ControllerState]:
        """The latest states, oldest first. Raises if the controller lacks any of these joints."""
        self._poll()
        return [read_state(message, joint_names) for message in self._messages]

    @property
    def silence(self) -> float:
        """Seconds by the wall clock since the latest report came."""
        self._poll()
        return time.monotonic() - self._arrival

    @property
    def period(self) -> float:
        """The usual seconds between reports."""
        return statistics.median_low(self._periods) if self._periods else FRESH

    def now(self) -> float:
        """The time by the controller's clock. Needs a report."""
        silence = self.silence
        return self._clock.now() if self._clock.is_simulated else self._stamps[-1] + silence

    def is_fresh(self) -> bool:
        """Whether there are two reports or more, and the latest tells what the controller does."""
        self._poll()
        if len(self._stamps) < 2 or abs(self.now() - self._stamps[-1]) > FRESH:
            return False
        return abs(self._clock.now() - self._stamps[-1]) <= FRESH + MOST_SKEW

    def check_alive(self, timeout: float) -> None:
        """Refuse a controller that has been silent for this long, or whose clock is another."""
        if self.silence > timeout or len(self._stamps) < 2:
            raise self.unheard()
        skew = self._clock.now() - self.now()
        if abs(skew) > FRESH + MOST_SKEW:
            raise GoalError(
                f"the stamps on {self._inbox.topic} are {abs(skew):.3g} s off the planner's clock. "
                "In simulation set use_sim_time; between machines, synchronise the clocks.",
                Result.NO_CONTROLLER,
            )

    def unheard(self) -> GoalError:
        """The error for a controller whose state is not known."""
        return GoalError(
            f"the controller does not answer: no fresh state comes on {self._inbox.topic}, and "
            "nothing is sent without. Check that it is active (ros2 control list_controllers).",
            Result.NO_CONTROLLER,
        )

    def block_until(self, stamp: float) -> float:
        """Return the latest report's stamp as soon as it has reached `stamp`, or after a moment.

        This holds up all other callbacks, since a turn of the executor may outlast a control cycle.
        """
        deadline = time.monotonic() + (_SLOWEST_CYCLE if self._clock.is_simulated else FRESH)
        self._poll()
        while self._stamps[-1] < stamp and time.monotonic() < deadline:
            time.sleep(_POLL)
            self._poll()
        return self._stamps[-1]

    def _poll(self) -> None:
        taken = self._inbox.take()
        for index, (message, arrival) in enumerate(taken):
            self._arrival, stamp = arrival, seconds(message.header.stamp)
            if self._stamps and stamp == self._stamps[-1]:
                continue
            if self._stamps and not 0 < stamp - self._stamps[-1] < _LONGEST_GAP:
                self._messages.clear()
                self._stamps.clear()
            if self._stamps and (index or len(taken) < _DEPTH):  # none was pushed out in between
                self._periods.append(stamp - self._stamps[-1])
            self._messages.append(message)
            self._stamps.append(stamp)


def read_state(message: Any, joint_names: Sequence[str]) -> ControllerState:
    """A JointTrajectoryControllerState's values for these joints."""
    theirs = list(message.joint_names)
    if missing := [name for name in joint_names if name not in theirs]:
        raise GoalError(
            f"the controller does not control {', '.join(missing)}, so a trajectory would be "
            "rejected. Give its joints in the parameter 'joints'.",
            Result.EXECUTION_FAILED,
        )
    order = [theirs.index(name) for name in joint_names]

    def vector(values: Sequence[float]) -> Array | None:
        ours = np.asarray(values)[order] if len(values) == len(theirs) else None
        return ours if ours is not None and np.isfinite(ours).all() else None

    set_point, command = vector(message.reference.positions), vector(message.output.positions)
    if set_point is None:
        raise GoalError(
            "the controller's state has no position for its reference, and nothing is sent "
            "without.",
            Result.NO_CONTROLLER,
        )
    if command is None or abs(command - set_point).max() > _MOST_AHEAD:
        command = set_point
    stamp, elapsed = seconds(message.header.stamp), seconds(message.feedback.time_from_start)
    return ControllerState(
        stamp=stamp,
        time=seconds(message.reference.time_from_start),
        set_point=set_point,
        set_velocities=vector(message.reference.velocities),
        command=command,
        positions=vector(message.feedback.positions),
        velocities=vector(message.feedback.velocities),
        began=stamp - elapsed if elapsed else None,
    )
