"""Topics that come too often to wake the node for each message."""

import time
from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock

from riem_planner.ros.messages import now


class _NeverRun(CallbackGroup):
    """A callback group for whose subscriptions the executor does not wait."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class Inbox:
    """A subscription whose latest `depth` messages wait in the middleware until they are taken.

    A turn of rclpy's executor costs many times as much as taking a message. At 500 messages a
    second, those turns would use a third of a core.
    """

    def __init__(self, node: Node, kind: type, topic: str, depth: int) -> None:
        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_NeverRun()
        )
        self.topic: str = self._subscription.topic_name

    def take(self) -> list[tuple[Any, float]]:
        """The messages that wait, oldest first, each with the `time.monotonic` of its arrival."""
        taken = []
        for message, info in _waiting(self._subscription):
            received = info["received_timestamp"]  # not every middleware gives it
            age = max(time.time() - 1e-9 * received, 0.0) if received else 0.0
            taken.append((message, time.monotonic() - age))
        return taken


class NodeClock:
    """The node's ROS clock. Simulated time is read from /clock only when it is asked for."""

    def __init__(self, node: Node) -> None:
        self._node, self._group = node, _NeverRun()
        self._ticks = next((s for s in node.subscriptions if s.msg_type is Clock), None)
        if self._ticks is not None:
            # While a message is unread, waiting for the subscription's events would never block.
            for entity in (self._ticks, *self._ticks.event_handlers):
                entity.callback_group = self._group

    @property
    def is_simulated(self) -> bool:
        return bool(self._node.get_clock().ros_time_is_active)

    def now(self) -> float:
        if self._ticks is not None and self.is_simulated:
            for message, _ in _waiting(self._ticks):
                self._ticks.callback(message)
        return now(self._node)


def _waiting(subscription: Subscription) -> Iterator[tuple[Any, dict[str, int]]]:
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:  # rclpy has no public way to take a message
            found = subscription.handle.take_message(subscription.msg_type, False)
        if found is None:
            return
        yield found
