"""The tolerances in the controller's goals, which must not loosen those that it has itself."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from builtin_interfaces.msg import Duration
from control_msgs.msg import JointTolerance
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from riem_planner.ros.messages import to_stamp
from riem_planner.ros.planner.waiting import Waiter

_GOAL_TIME, _REST = "constraints.goal_time", "constraints.stopped_velocity_tolerance"


class Tolerances:
    """Chooses the tolerances of the goals that are sent to the controller.

    A tolerance in a goal replaces the controller's own, so the stricter of the two is sent.
    """

    def __init__(self, node: Node, values: Mapping[str, Any], waiter: Waiter) -> None:
        self._node, self._values, self._waiter = node, values, waiter
        self._client = node.create_client(GetParameters, f"{values['controller']}/get_parameters")
        self._theirs: dict[str, float] | None = None

    async def ask(self, joint_names: Sequence[str]) -> None:
        """Read the controller's own tolerances, which may have been set since the last motion."""
        names = [f"constraints.{n}.{kind}" for n in joint_names for kind in ("trajectory", "goal")]
        names += [_GOAL_TIME, _REST]
        self._theirs = None
        if self._client.service_is_ready():
            answer = self._client.call_async(GetParameters.Request(names=names))
            answer.add_done_callback(lambda _: self._waiter.wake())
            if await self._waiter.until(answer.done, self._values["state_timeout"]):
                given = zip(names, answer.result().values, strict=False)  # none, if it has none
                self._theirs = {n: item.double_value for n, item in given if item.double_value > 0}
                return
            self._client.remove_pending_request(answer)
        self._node.get_logger().warning(
            f"{self._client.srv_name} does not answer. The controller keeps its own tolerances, "
            "and the planner alone watches those of its parameters."
        )

    def fields(self, joint_names: Sequence[str]) -> dict[str, Any]:
        """A FollowJointTrajectory goal's tolerances; none if the controller's own are not known."""
        if (theirs := self._theirs) is None:
            return {}

        def stricter(ours: str, name: str) -> float:
            return float(min(self._values[ours], theirs.get(name, math.inf)))

        on_path, at_goal, rest = [], [], stricter("rest_velocity", _REST)
        for name in joint_names:
            near = stricter("path_tolerance", f"constraints.{name}.trajectory")
            there = stricter("goal_tolerance", f"constraints.{name}.goal")
            on_path.append(JointTolerance(name=name, position=near))
            at_goal.append(JointTolerance(name=name, position=there, velocity=rest))
        patience = to_stamp(stricter("goal_timeout", _GOAL_TIME), Duration)
        return {
            "path_tolerance": on_path,
            "goal_tolerance": at_goal,
            "goal_time_tolerance": patience,
        }
