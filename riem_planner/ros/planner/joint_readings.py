"""The topic joint_states, as the planner node reads it."""

import itertools
import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState

from riem_planner.control.speeds import RecentReadings
from riem_planner.errors import PlannerError
from riem_planner.model.joint_states import JointStateAccumulator, MeasuredState
from riem_planner.model.robot import Robot
from riem_planner.ros.messages import seconds
from riem_planner.ros.planner.inbox import Inbox, NodeClock
from riem_planner.ros.running import ClosableNode

_COLLECT_EVERY = 0.15
_DEPTH = 400
"""Enough that, between two collections, one publisher's messages do not push out another's."""
_KEPT = 110
"""Unread messages of one kind: at 1 kHz, those from which a velocity is estimated."""
_SKEW_WINDOW = 1.0


@dataclass(frozen=True)
class Reading:
    """A joint's latest position, its message's stamp, and the `time.monotonic` of its arrival."""

    position: float
    stamp: float
    arrival: float


class JointReadings:
    """Collects the messages a few times a second, and reads the latest only when it is asked."""

    def __init__(self, node: ClosableNode, clock: NodeClock, rest_velocity: float) -> None:
        self._node, self._clock, self._rest_velocity = node, clock, rest_velocity
        self._inbox = Inbox(node, JointState, "joint_states", _DEPTH)
        self._robot: Robot | None = None
        self._states = JointStateAccumulator([])
        self._latest: dict[str, Reading] = {}
        self._recent: dict[str, RecentReadings] = {}
        self.heard: set[str] = set()
        """The names in the messages that have been read, also those of other robots' joints."""
        self._count = itertools.count()
        self._unread: dict[Any, deque[tuple[int, JointState, float, float]]]
        self._unread = defaultdict(partial(deque, maxlen=_KEPT))
        self._skews: deque[tuple[float, float]] = deque(maxlen=200)
        """Some messages' stamps, and how far behind the node's clock each was when it came."""
        node.every(_COLLECT_EVERY, self._collect)

    def use(self, robot: Robot) -> None:
        """Read this robot's joints from now on."""
        self._robot, names = robot, robot.joint_names
        if names != self._states.joint_names:
            self._states = JointStateAccumulator(names)
            self._recent = {name: RecentReadings() for name in names}
            self._latest = {n: reading for n, reading in self._latest.items() if n not in names}

    def latest(self) -> dict[str, Reading]:
        """The latest reading of each joint that has ever been measured, planned or not."""
        self._collect()
        unread = sorted(item for messages in self._unread.values() for item in messages)
        self._unread.clear()
        for _, message, stamp, arrival in unread:
            self._read(message, stamp, arrival)
        return self._latest

    def state(self) -> MeasuredState:
        """The measured state of the planned joints, as of the last call of `latest`."""
        speeds = [recent.velocity(self._rest_velocity) for recent in self._recent.values()]
        return replace(self._states.state(), velocities=np.array(speeds))

    def skews(self) -> list[float]:
        """Seconds by which the stamps of the last second's messages were old when they came."""
        last = self._skews[-1][0] if self._skews else 0.0
        return [skew for stamp, skew in self._skews if abs(last - stamp) <= _SKEW_WINDOW]

    def _collect(self) -> None:
        taken = self._inbox.take()
        if not taken or self._robot is None:
            return
        now, wall, simulated = self._clock.now(), time.monotonic(), self._clock.is_simulated
        newest = {}
        for message, arrival in taken:
            came = now if simulated else now - (wall - arrival)
            stamp = seconds(message.header.stamp) or came
            kind = (*message.name, len(message.position), len(message.velocity))
            self._unread[kind].append((next(self._count), message, stamp, arrival))
            newest[kind] = stamp, came - stamp
        for kind, skew in newest.items():
            if not self._recent.keys().isdisjoint(kind):
                self._skews.append(skew)

    def _read(self, message: JointState, stamp: float, arrival: float) -> None:
        assert self._robot is not None
        names = message.name
        self.heard.update(names)
        try:
            self._states.update(stamp, names, message.position, message.velocity, message.effort)
        except PlannerError as error:
            self._node.get_logger().warning(str(error), throttle_duration_sec=5.0)
            return
        if len(message.position) not in (0, len(names)):
            why = f"a joint state of {', '.join(names)} is ignored: it needs a position for each."
            self._node.get_logger().warning(why, throttle_duration_sec=5.0)
            return
        for name, position in zip(names, message.position, strict=False):
            if math.isfinite(position) and name in self._robot.description.joints:
                self._latest[name] = Reading(position, stamp, arrival)
                if name in self._recent:
                    self._recent[name].add_position(stamp, position)
        for name, velocity in zip(names, message.velocity, strict=False):
            if name in self._recent:
                self._recent[name].add_velocity(stamp, velocity)
