"""The simulator: torques in, Gazebo's joint states and clock out."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from riem_planner.errors import PlannerError
from riem_planner.gazebo.simulation import GazeboRobot
from riem_planner.inputs.values import choice, coordinate, mapping
from riem_planner.model.robot import Robot
from riem_planner.ros.messages import seconds, to_stamp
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
    *(key for key in ROBOT_KEYS if key.name not in ("armature", "payload")),  # no rotor inertia
    PAYLOAD,
    RATE,
    Parameter("initial_positions", {}, "Joint to position at the start; else 0, or a limit"),
    Parameter("lockstep", False, "Wait for the command that answers each joint state"),
    Parameter("real_time_factor", 1.0, "Most simulated seconds per second", (0.01, 100.0)),
    Parameter("command_timeout", 1.0, "Seconds of silence before the brakes close", (0.1, 600.0)),
)
LONGEST_STEP = 0.001
MOST_PAYLOADS = 16
REAL_TIME_LAG = 2
"""Periods by which a command may be late in real time. Beyond that, simulated time waits."""
REPEAT_AFTER = 0.25
"""Seconds after which an unanswered state, which may have been lost, is published again."""


class SimulatorNode(ClosableNode):
    """Steps Gazebo one period at a time. While no controller answers, brakes hold the robot."""

    def __init__(self) -> None:
        super().__init__("simulator")
        self._values = declare(self, PARAMETERS)
        self._period = 1 / self._values["rate"]
        self._steps = math.ceil(self._period / LONGEST_STEP - 1e-9)
        self._lag = (0.5 + (0 if self._values["lockstep"] else REAL_TIME_LAG)) * self._period
        self._state = JointState()
        self._ticks, self._due, self._braked = 0, False, True
        self._command_time = self._stepped_at = self._published_at = 0.0
        when_described(self, self._values, self._start)

    def _start(self, load: Callable[..., Robot]) -> None:
        if self._state.name:
            self.get_logger().warning("a new robot description is ignored until a restart")
            return
        self._robot = robot = load()
        robot.require_masses("a simulation")
        self._gazebo = GazeboRobot(robot, self._period / self._steps)
        self.catch_signals()  # Gazebo has just taken them
        self._gazebo.reset(self._initial_positions())
        self._worlds = {repr(self._values["payload"] or None): self._gazebo}
        when_payload_is_set(self, partial(self._take_payload, load))
        self._torques = np.zeros(len(robot.joint_names))
        self._state.name = [*robot.joint_names, *robot.tree.selection.locked]
        for warning in (*robot.warnings, *self._gazebo.warnings):
            self.get_logger().warning(warning)
        self._clock_out = self.create_publisher(Clock, "/clock", 10)
        self._states_out = self.create_publisher(JointState, "joint_states", 100)
        self.create_subscription(JointState, "effort_command", self._take_command, 10)
        self.every(self._period / self._values["real_time_factor"], self._tick)
        self.get_logger().info(f"ready: simulating {', '.join(robot.joint_names)}")

    def _take_payload(self, load: Callable[..., Robot], payload: Any) -> None:
        """Go on in a new world, whose robot has the new payload. Gazebo never frees a world."""
        if (key := repr(payload)) not in self._worlds:
            if len(self._worlds) >= MOST_PAYLOADS:
                raise PlannerError(f"one run can have only {MOST_PAYLOADS} payloads.")
            self._worlds[key] = GazeboRobot(load(payload=payload), self._period / self._steps)
            self.catch_signals()
        self._worlds[key].reset(self._gazebo.positions, self._gazebo.velocities)
        self._gazebo, self._stepped_at = self._worlds[key], time.monotonic()

    def _initial_positions(self) -> list[float]:
        robot = self._robot
        positions = dict(zip(robot.joint_names, self._gazebo.positions, strict=True))
        for name, given in mapping(self._values["initial_positions"], "initial_positions").items():
            joint = robot.description.joints[choice(name, positions, "joint")]
            what = f"the initial position of {name!r}"
            positions[name] = coordinate(given, what, angular=joint.angular, degrees=False)
            if not joint.lower <= positions[name] <= joint.upper:
                raise PlannerError(f"{what} is outside [{joint.lower:g}, {joint.upper:g}].")
        return list(positions.values())

    def _take_command(self, message: JointState) -> None:
        given = dict(zip(message.name, message.effort, strict=False))
        torques = np.array([given.get(name, math.nan) for name in self._robot.joint_names])
        if not np.isfinite(torques).all():
            self.get_logger().error(
                f"a command is ignored: it needs a finite effort for {self._robot.joint_names}",
                throttle_duration_sec=5.0,
            )
            return
        limit = np.where(self._robot.passive, 0.0, self._robot.limits.effort)
        self._torques, self._braked = np.clip(torques, -limit, limit), False
        self._command_time = seconds(message.header.stamp) or self._ticks * self._period
        self._step()

    def _tick(self) -> None:
        self._due = True
        self._step()

    def _step(self) -> None:
        if not self._due:
            return
        if not self._braked and self._ticks * self._period - self._command_time > self._lag:
            if time.monotonic() - self._stepped_at < self._values["command_timeout"]:
                if time.monotonic() - self._published_at > REPEAT_AFTER:
                    self._publish()
                return
            self.get_logger().warning("the controller has stopped answering: the brakes close")
            self._braked = True
        if self._braked:
            self._gazebo.reset(self._gazebo.positions)
        else:
            self._gazebo.advance(self._torques, self._steps)
        self._ticks, self._due, self._stepped_at = self._ticks + 1, False, time.monotonic()

        state, locked = self._state, self._robot.tree.selection.locked
        state.header.stamp = to_stamp(self._ticks * self._period)
        state.position = [*self._gazebo.positions.tolist(), *locked.values()]
        state.velocity = self._gazebo.velocities.tolist() + [0.0] * len(locked)
        state.effort = [] if self._braked else self._torques.tolist() + [math.nan] * len(locked)
        self._publish()

    def _publish(self) -> None:
        self._published_at = time.monotonic()
        self._clock_out.publish(Clock(clock=self._state.header.stamp))
        self._states_out.publish(self._state)


def main() -> None:
    run(SimulatorNode)
