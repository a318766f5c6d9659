"""The topic on which a depth camera or a scanner tells the planner node what is round the robot."""

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import JointState, PointCloud2

from riem_planner.collision.clouds.warm_up import warm_up_clouds
from riem_planner.control.objects import Objects
from riem_planner.control.sensing import CLOUD, JointHistory, sensed_object
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.request.scene.cloud_keys import SELF_MARGIN
from riem_planner.ros.messages import seconds
from riem_planner.ros.parameters import Parameter
from riem_planner.ros.planner.inbox import Inbox
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.waiting import Turns, Waiter
from riem_planner.ros.running import ClosableNode

PARAMETERS = (
    Parameter("cloud_topic", "", "A topic of PointCloud2, whose latest cloud is an obstacle"),
    Parameter("cloud_voxel", 0.01, "The side of that cloud's cubes, in m", (0.001, 1.0)),
    Parameter(
        "cloud_self_margin",
        SELF_MARGIN,
        "Points this near the robot or its load are skipped, in m",
        (0.0, 0.5),
    ),
    Parameter(
        "cloud_timeout",
        2.0,
        "The arm stops when the latest cloud is this old, in s; 0 for never",
        (0.0, 3600.0),
    ),
)
_LOOK_EVERY = 0.1
_JOINT_STATES = 400
_JOINTS_LAG = 0.05
"""Seconds to wait for a joint state that is as new as a cloud."""
_DRAW_EVERY = 2.0


class CloudTopic:
    """Keeps the latest cloud among the node's objects, and marks them as blind if there is none.

    One cloud is read at a time, in a thread. Of those that come meanwhile, only the last is kept.

    Args:
        changing: the turns at changing the objects.
        objects, use: give the node's objects, and replace them.
        draw: shows them.
    """

    def __init__(
        self,
        node: ClosableNode,
        values: dict[str, Any],
        live: LiveRobot,
        waiter: Waiter,
        changing: Turns,
        objects: Callable[[], Objects],
        use: Callable[[Objects], None],
        draw: Callable[[Robot, Objects], None],
    ) -> None:
        self._node, self._values, self._live, self._waiter = node, values, live, waiter
        self._changing, self._objects, self._use, self._draw = changing, objects, use, draw
        self._history, self._fault = JointHistory(), ""
        self._robot: Robot | None = None
        self._taken_at = self._drawn_at = -math.inf
        warm_up_clouds()
        self._states = Inbox(node, JointState, "joint_states", _JOINT_STATES)
        self._topic: str = node.create_subscription(
            PointCloud2,
            values["cloud_topic"],
            self._take,
            QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT),
            callback_group=MutuallyExclusiveCallbackGroup(),
            qos_overriding_options=QoSOverridingOptions.with_default_policies(),
        ).topic_name
        node.every(_LOOK_EVERY, self._look)
        self._look()

    def _look(self) -> None:
        self._collect()
        objects, blind = self._objects(), self._blindness()
        if blind != objects.blind:
            self._use(replace(objects, blind=blind))

    def _blindness(self) -> str:
        """Why the node does not know what is round the robot; empty if it does."""
        timeout, when = self._values["cloud_timeout"], "yet"
        if CLOUD in self._objects().standing:
            if not timeout or time.monotonic() - self._taken_at <= timeout:
                return ""
            when = f"that is under {timeout:g} s old (cloud_timeout)"
        advice = f"The last was refused: {self._fault}" if self._fault else "Check the sensor."
        return f"no usable cloud has come on {self._topic} {when}. {advice}"

    def _collect(self) -> None:
        for state, arrival in self._states.take():
            came = self._live.now() - (time.monotonic() - arrival)
            if len(state.position) == len(state.name):
                self._history.add(seconds(state.header.stamp) or came, state.name, state.position)

    async def _take(self, message: PointCloud2) -> None:
        now = self._live.now()
        stamp = seconds(message.header.stamp) or now
        taken_at = time.monotonic() - max(now - stamp, 0.0)
        try:
            await self._replace(message, stamp)
            self._taken_at, self._fault = taken_at, ""
        except PlannerError as error:
            self._fault = str(error)
            why = f"a cloud on {self._topic} is refused: {error}"
            self._node.get_logger().warning(why, throttle_duration_sec=5.0)
        except Exception as error:  # the node has to go on, to stop the arm
            self._fault = repr(error)
            self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)
        self._look()

    async def _replace(self, message: PointCloud2, stamp: float) -> None:
        live, in_thread = self._live, self._waiter.in_thread
        side = self._values["cloud_voxel"]
        if self._robot is None or live.differs_from(self._robot):
            self._robot = await in_thread(live.as_measured())
        robot, margin = self._robot, self._values["cloud_self_margin"]

        def joints_have_come() -> bool:
            self._collect()
            return self._history.reaches(stamp, robot.joint_names)

        await self._waiter.until(joints_have_come, _JOINTS_LAG)
        q = self._history.at(stamp, robot)
        async with self._changing.take():
            before = self._objects()

            def with_cloud() -> Objects:
                load = [solid for solid in before.solids if solid.body]
                item = sensed_object(robot, q, load, message, side, margin)
                return before.changed(robot, q, (), (), {"scene": [item]})

            objects = await in_thread(with_cloud)
            self._use(objects)
        if time.monotonic() > self._drawn_at + _DRAW_EVERY:
            self._drawn_at = time.monotonic()
            self._draw(robot, objects)
