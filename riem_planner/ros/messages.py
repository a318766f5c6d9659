"""Converting between ROS messages and arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError
from riem_planner.model.joint_states import JointStateAccumulator


def seconds(stamp: Time | Duration) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_stamp(time: float, kind: type = Time) -> Time | Duration:
    whole, nanoseconds = divmod(round(time * 1e9), 10**9)
    return kind(sec=whole, nanosec=nanoseconds)


def now(node: Node) -> float:
    """The present time by the node's ROS clock."""
    return float(node.get_clock().now().nanoseconds * 1e-9)


def subscribe(
    node: Node, kind: type, topic: str, take: Callable[[Any], None], qos: QoSProfile
) -> Callable[[], None]:
    """Pass on all that has come whenever a message has, or when the returned function is called.

    The executor reads one message at each turn, so a busy node would fall behind.
    """

    def read(*taken: Any) -> None:
        for message in taken:
            take(message)
        for _ in range(qos.depth):
            with subscription.handle:  # rclpy has no public way to take a message
                found = subscription.handle.take_message(kind, False)
            if found is None:
                break
            take(found[0])

    subscription = node.create_subscription(kind, topic, lambda message: read(message), qos)
    return read


def accumulate(node: Node, states: JointStateAccumulator, message: JointState) -> bool:
    """Take in a joint state, and tell whether it was well formed. No stamp means now."""
    stamp = seconds(message.header.stamp) or now(node)
    try:
        states.update(stamp, message.name, message.position, message.velocity, message.effort)
    except PlannerError as error:
        node.get_logger().warning(str(error), throttle_duration_sec=5.0)
        return False
    return True


def to_trajectory(reference: Reference, joint_names: Sequence[str]) -> JointTrajectory:
    """The message for a reference, with no stamp."""
    message = JointTrajectory(joint_names=list(joint_names))
    for index, time in enumerate(reference.times):
        point = JointTrajectoryPoint(time_from_start=to_stamp(time, Duration))
        for field in ("positions", "velocities", "accelerations", "effort"):
            if (values := getattr(reference, field)) is not None:
                setattr(point, field, values[index].tolist())
        message.points.append(point)
    return message


def to_reference(message: JointTrajectory, joint_names: Sequence[str]) -> Reference:
    """A message's points, in the order of `joint_names`."""
    if sorted(message.joint_names) != sorted(joint_names):
        raise PlannerError(f"its joints are {message.joint_names}, and not {list(joint_names)}")
    order = [message.joint_names.index(name) for name in joint_names]

    def rows(field: str) -> Array:
        values = [getattr(point, field) for point in message.points]
        if any(len(row) != len(order) for row in values):
            raise PlannerError(f"each point needs {field} for all {len(order)} joints")
        return np.array(values).reshape(-1, len(order))[:, order]

    def optional(field: str) -> Array | None:
        return rows(field) if any(getattr(point, field) for point in message.points) else None

    return Reference(
        np.array([seconds(point.time_from_start) for point in message.points]),
        rows("positions"),
        rows("velocities"),
        optional("accelerations"),
        optional("effort"),
    )
