"""A driver for the arm `robots.two_link`, as a process. It uses nothing of riem_planner.

It obeys `position_command` or `effort_command`, and brakes when neither comes. `hardware` is the
truth, and `joint_states` what the parameter `style` makes of it. Each step waits for its
command. With `simulated` it publishes /clock, and otherwise goes by the wall clock.
"""

import time
from math import cos, nan, remainder, sin, tau

import numpy as np
import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

NAMES, PERIOD = ["shoulder", "elbow"], 0.01
SETTINGS = {"style": "plain", "jammed": False, "simulated": True, "compensates_gravity": False}
SETTINGS |= {"skew": 0.0}  # seconds by which /clock is ahead of the arm's
SETTINGS |= {"pace": 1}  # ticks of the wall clock for each step; slow motion outlasts a busy moment
NOISE = np.random.default_rng(0)
# Each is a kind of message that real drivers send: from (q, v) to the messages' fields.
STYLES = {
    "plain": lambda q, v: [{"name": NAMES, "position": q, "velocity": v}],
    "order_and_extras": lambda q, v: [
        {
            "name": ["wheel", "elbow", "finger", "shoulder"],
            "position": [nan, q[1], 0.01, q[0]],
            "velocity": [2.0, v[1], 0.0, v[0]],
        }
    ],
    "empty_velocity": lambda q, v: [{"name": NAMES, "position": q}],
    "nan_velocity_effort": lambda q, v: [
        {"name": NAMES, "position": q, "velocity": [nan, nan], "effort": [nan, nan]}
    ],
    "split_publishers": lambda q, v: [
        {"name": NAMES[:1], "position": q[:1], "velocity": v[:1]},
        {"name": ["finger"], "position": [0.01]},
        {"name": NAMES[1:], "position": q[1:], "velocity": v[1:]},
    ],
    "empty_position": lambda q, v: [*STYLES["plain"](q, v), {"name": NAMES, "velocity": v}],
    "incomplete": lambda q, v: STYLES["split_publishers"](q, v)[:1],
    "silent": lambda q, v: [],
    # joint_state_publisher goes on stamping the last positions when its source is silent.
    "frozen": lambda q, v: [{"name": NAMES, "position": q, "velocity": [0.0, 0.0]}],
    # At 500 Hz, with an encoder's noise.
    "noisy": lambda q, v: [
        {"name": NAMES, "position": NOISE.normal(q - age * np.array(v), 3e-5).tolist(), "age": age}
        for age in (0.008, 0.006, 0.004, 0.002, 0.0)
    ],
    "wrapped": lambda q, v: STYLES["plain"]([remainder(q[0], tau), q[1]], v),
    "gripper_open": lambda q, v: [*STYLES["plain"](q, v), {"name": ["finger"], "position": [0.2]}],
    "finger_off": lambda q, v: [*STYLES["plain"](q, v), {"name": ["finger"], "position": [0.9]}],
}


def acceleration(q, v, torque, gravity):
    """The textbook's planar arm."""
    c, s = 0.18 * cos(q[1]), 0.18 * sin(q[1])
    mass = [[0.98 + 2 * c, 0.08 + c], [0.08 + c, 0.08]]
    outer = 0.3 * gravity * cos(q[0] + q[1])
    bias = [
        -s * v[1] * (2 * v[0] + v[1]) + 1.8 * gravity * cos(q[0]) + outer,
        s * v[0] ** 2 + outer,
    ]
    return np.linalg.solve(mass, np.subtract(torque, bias))


class Arm(Node):
    def __init__(self):
        super().__init__("arm")
        self.settings = {k: self.declare_parameter(k, v).value for k, v in SETTINGS.items()}
        self.declare_parameter("place", [0.0, 0.0])
        self.declare_parameter("rewind", 0.0)
        self.add_on_set_parameters_callback(self.change)
        self.q, self.v, self.nanoseconds = np.zeros(2), np.zeros(2), 100 * 10**9
        self.command, self.answered, self.heard_at, self.due = None, False, 0.0, False
        self.ticks, self.shown = 0, [0.0, 0.0]
        self.truth = self.create_publisher(JointState, "hardware", 100)
        self.states = self.create_publisher(JointState, "joint_states", 100)
        self.clock = self.create_publisher(Clock, "/clock", 10)
        for topic in ("position_command", "effort_command"):
            self.create_subscription(JointState, topic, self.take, 10)
        self.create_timer(PERIOD, self.tick)

    def change(self, parameters):
        for item in parameters:
            self.settings[item.name] = item.value
            if item.name == "place":  # as if by hand, for long enough that controllers let go
                self.q, self.v, self.command = np.array(item.value), np.zeros(2), None
                if self.settings["simulated"]:
                    self.nanoseconds += 10**9
                else:
                    time.sleep(1.0)
                    self.nanoseconds = time.time_ns()
            if item.name == "rewind":
                self.nanoseconds -= round(item.value * 1e9)
        return SetParametersResult(successful=True)

    def take(self, command):
        stamp = Time.from_msg(command.header.stamp).nanoseconds
        if command.name == NAMES and abs(stamp - self.nanoseconds) < 5e8:
            self.command, self.heard_at = command, time.monotonic()
            self.answered = stamp == self.nanoseconds
            self.step()

    def tick(self):
        self.ticks += 1
        self.due = self.due or self.ticks % self.settings["pace"] == 0
        self.step()

    def step(self):
        settings, command = self.settings, self.command
        blind = command and command.effort and settings["style"] in ("incomplete", "silent")
        if blind or time.monotonic() - self.heard_at > 1.0:
            command = self.command = None
        if not self.due or (command and not self.answered):
            return
        self.due = self.answered = False
        before = self.nanoseconds
        self.nanoseconds = before + 10**7 if settings["simulated"] else time.time_ns()
        seconds = min((self.nanoseconds - before) * 1e-9, 0.05)
        if command is None or settings["jammed"]:
            self.v = np.zeros(2)
        elif command.position:
            self.q, self.v = np.array(command.position), (command.position - self.q) / seconds
        else:
            gravity = 0.0 if settings["compensates_gravity"] else 9.81
            for _ in range(4):
                a = acceleration(self.q, self.v, command.effort, gravity) * seconds / 4
                self.q, self.v = self.q + (self.v + a / 2) * seconds / 4, self.v + a
        self.publish()

    def publish(self):
        style, q, v = self.settings["style"], self.q.tolist(), self.v.tolist()
        if self.settings["simulated"]:
            shown = Time(nanoseconds=self.nanoseconds + round(self.settings["skew"] * 1e9))
            self.clock.publish(Clock(clock=shown.to_msg()))
        if style != "frozen":
            self.shown = q
        for publisher, messages in (
            (self.truth, STYLES["plain"](q, v)),
            (self.states, STYLES[style](self.shown, v)),
        ):
            for fields in messages:
                stamp = Time(nanoseconds=self.nanoseconds - round(1e9 * fields.pop("age", 0)))
                message = JointState(**fields)
                message.header.stamp = stamp.to_msg()
                publisher.publish(message)


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    rclpy.spin(Arm())
