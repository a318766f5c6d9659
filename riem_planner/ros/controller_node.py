"""The tracking controller: joint states and a trajectory in, torques out."""

import math
import sys
import threading
import time
from collections.abc import Callable

import numpy as np
from builtin_interfaces.msg import Duration
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_planner.control.passive_tracking import PassiveTracker
from riem_planner.control.reference import Reference
from riem_planner.control.riccati import check_stable, load_kernels, read_cost, riccati_gains
from riem_planner.control.tracking import BANDWIDTH_PER_HERTZ, Tracker
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, choice
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.joint_states import JointStateAccumulator, MeasuredState
from riem_planner.model.robot import Robot
from riem_planner.ros.controller.follow_server import FollowServer
from riem_planner.ros.messages import accumulate, seconds, to_reference, to_stamp
from riem_planner.ros.parameters import (
    PAYLOAD,
    RATE,
    ROBOT_KEYS,
    ROBOT_SOURCES,
    Parameter,
    declare,
    when_described,
    when_payload_is_set,
)
from riem_planner.ros.running import ClosableNode, run

PARAMETERS = (
    *ROBOT_SOURCES,
    *(key for key in ROBOT_KEYS if key.name != PAYLOAD.name),
    PAYLOAD,
    RATE,
    Parameter("law", "computed_torque", "The feedback: 'computed_torque' or 'riccati'"),
    Parameter("cost", "acceleration", "For 'riccati': the plans' cost, a name or YAML"),
)
REPORT_PERIOD = 0.02
RICCATI_SHARE = 0.5
"""Of the computed-torque law's bandwidth, so that the cost has a say in the gains."""
MOST_LAG = 5
"""Periods by which one joint's state may be older than another's."""
PATIENCE = 2.0
"""Seconds without a state after which there is no robot to brake before leaving."""
FIRST_CONTACT = 5.0
"""Seconds to wait for a sign that the robot gets the commands. DDS may connect them late."""
_LEAVING = "the controller is shutting down"


class ControllerNode(ClosableNode):
    """Answers joint states with torque commands that carry the same stamp."""

    def __init__(self) -> None:
        super().__init__("tracking_controller")
        self._values = values = declare(self, PARAMETERS)
        self._riccati = choice(values["law"], ("computed_torque", "riccati"), "law") == "riccati"
        self._rate = values["rate"]
        self._command, self._command_time = JointState(), -math.inf
        self._server: FollowServer | None = None
        self._reported_at, self._answered_at, self._leaving = -math.inf, -math.inf, False
        self._first_answered_at = math.inf
        when_described(self, values, self._start)

    def is_idle(self) -> bool:
        """Whether the process may end. After Ctrl-C a moving robot is braked first."""
        if self._server is None:
            return True
        reference, busy = self._tracker.reference, self._server.busy
        assert reference is not None
        if time.monotonic() - self._answered_at > PATIENCE:
            self._server.abort(_LEAVING)
            return not busy
        return not busy and self._command_time > self._tracker.start + reference.end

    def _start(self, load: Callable[..., Robot]) -> None:
        if self._command.name:
            self.get_logger().warning("a new robot description is ignored until a restart")
            return
        robot = load()
        robot.require_masses("control by torque")
        self._riccati &= not robot.has_passive  # such a robot has a law of its own
        with blaming("parameter 'cost'"):
            self._cost = read_cost(robot, parse_yaml(self._values["cost"]))
        if self._riccati:
            load_kernels(robot, self._cost)
        self._command.name = robot.joint_names
        self._tracker = (PassiveTracker if robot.has_passive else Tracker)(robot, self._rate)
        when_payload_is_set(self, lambda payload: self._tracker.carry(load(payload=payload)))
        self._states = JointStateAccumulator(robot.joint_names)
        self._commands = self.create_publisher(JointState, "effort_command", 10)
        kind = JointTrajectoryControllerState
        self._reports = self.create_publisher(kind, "~/controller_state", 10)
        self.create_subscription(JointState, "joint_states", self._answer, qos_profile_sensor_data)

    def _answer(self, message: JointState) -> None:
        if not accumulate(self, self._states, message) or self._states.missing:
            return
        state = self._states.state()
        lag = (seconds(message.header.stamp) - state.stamp) * self._rate
        if lag > MOST_LAG:
            self.get_logger().error("a joint's state is stale", throttle_duration_sec=5.0)
            return  # a torque from it would be blind: silence lets the robot's brakes close
        periods = (state.stamp - self._command_time) * self._rate
        if 0 < periods < 0.75:  # states come faster than the rate
            return
        if lag > 0 and not periods:  # the other joints' states are still to come
            return
        if periods:  # else the same state came again, and gets the same answer
            torque = self._tracker.command(state.stamp, state.positions, state.velocities)
            self._command.effort, self._command_time = torque.tolist(), state.stamp
        self._command.header.stamp = message.header.stamp
        self._commands.publish(self._command)
        self._answered_at = time.monotonic()
        if self._server is None:  # only now, so that whoever finds the controller can rely on it
            if self._awaits_contact(message):
                return
            self._server = FollowServer(self, self._tracker, self._command.name, self._follow)
            self.create_subscription(JointTrajectory, "~/joint_trajectory", self._take, 10)
            self.get_logger().info(f"ready: holding {', '.join(self._command.name)}")
        if self.closing and not self._leaving:
            self._leaving = True
            self._server.abort(_LEAVING)
        self._server.watch(state)
        if not 0 <= state.stamp - self._reported_at < REPORT_PERIOD - 1e-6:
            self._reported_at = state.stamp
            self._report(state)

    def _awaits_contact(self, message: JointState) -> bool:
        """Whether to wait on for a robot that listens, and shows by its effort that it obeys.

        A trajectory would run ahead of a robot that is still braked, and fling it once it is free.
        """
        self._first_answered_at = min(self._first_answered_at, self._answered_at)
        listened_to = self._commands.get_subscription_count() > 0
        if listened_to and len(message.effort):
            return False
        if self._answered_at < self._first_answered_at + FIRST_CONTACT:
            return True
        why = "joint_states has no effort" if listened_to else "nothing listens to effort_command"
        self.get_logger().warning(
            f"there is no sign that the robot obeys, since {why}. "
            "Make sure that its brakes are open before you send a trajectory."
        )
        return False

    def _report(self, state: MeasuredState) -> None:
        assert self._server is not None and self._tracker.reference is not None
        t = state.stamp - self._tracker.start
        wanted, measured = self._tracker.reference.state(t), (state.positions, state.velocities)
        points = [
            JointTrajectoryPoint(positions=rows[0].tolist(), velocities=rows[1].tolist())
            for rows in (wanted, measured, np.subtract(wanted[:2], measured))
        ]
        points[0].accelerations = wanted[2].tolist()
        points[0].time_from_start = to_stamp(t, Duration)
        report = JointTrajectoryControllerState(joint_names=self._command.name)
        report.header.stamp, report.speed_scaling_factor = to_stamp(state.stamp), 1.0
        report.reference, report.feedback, report.error = points
        report.output.effort = self._command.effort
        self._reports.publish(report)
        self._server.report(report)

    def _take(self, message: JointTrajectory) -> None:
        try:
            if self.closing:
                raise PlannerError(_LEAVING)
            self._follow(to_reference(message, self._command.name), seconds(message.header.stamp))
        except PlannerError as error:
            self.get_logger().error(f"a trajectory is ignored: {error}")

    def _follow(self, reference: Reference, stamp: float) -> None:
        self._tracker.follow(reference, stamp or None)
        if isinstance(self._tracker, PassiveTracker):
            threading.Thread(target=self._tracker.sweep, args=[reference], daemon=True).start()
        elif self._riccati:  # until the gains are there, computed torque steers
            threading.Thread(
                target=self._sweep, args=[self._tracker.reference], daemon=True
            ).start()

    def _sweep(self, reference: Reference) -> None:
        bandwidth = RICCATI_SHARE * BANDWIDTH_PER_HERTZ * self._rate
        try:
            gains = riccati_gains(self._tracker.robot, reference, self._cost, bandwidth)
            check_stable(gains, 1 / self._rate)
        except PlannerError as error:
            self.get_logger().warning(f"computed torque steers, because {error}")
        else:
            self._tracker.use(gains, reference)


def main() -> None:
    sys.setswitchinterval(2e-4)  # the thread that finds gains must not hold a command up
    run(ControllerNode)
