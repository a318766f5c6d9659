"""A controller with joint_trajectory_controller's rules, as a process for `mock_arm.py`.

It uses nothing of riem_planner. It commands positions, or with `commands_effort` a weak PD law
added to the trajectory's effort. Like the real one it commands its set point of one cycle later,
reports only while it is active, holds its last command when it is activated again, and lets a
goal's tolerances replace its own.
"""

import numpy as np
import rclpy
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance, JointTrajectoryControllerState
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

NAMES = ["shoulder", "elbow"]
SETTINGS = {
    "joints": NAMES,
    "scaling": 1.0,
    "active": True,
    "commands_effort": False,
    "reports_time": True,
    "states_full_speed": False,  # as UR's scaled controller does, whatever its slider says
    "rejects": False,
    "restarts": 0,  # each change deactivates and activates it between two cycles
    "constraints.goal_time": 0.0,
    "constraints.stopped_velocity_tolerance": 0.0,
    **{f"constraints.{name}.{kind}": 0.0 for name in NAMES for kind in ("trajectory", "goal")},
}
PERIOD = 0.01
FIELDS = ("positions", "velocities", "accelerations")
STIFFNESS, DAMPING = np.array([30.0, 3.0]), np.array([6.0, 0.5])
# From (q, h v, h² a) at both ends of a segment to the coefficients of 1, x, ... x⁵.
QUINTIC = np.linalg.inv(
    [
        [np.polynomial.Polynomial.basis(power).deriv(order)(x) for power in range(6)]
        for x in (0.0, 1.0)
        for order in range(3)
    ]
)


def seconds(stamp):
    return stamp.sec + stamp.nanosec * 1e-9


def duration(time):
    return Duration(nanoseconds=round(time * 1e9)).to_msg()


def between(first, second, h, x):
    """The rows q, v, a of the quintic between two such states."""
    scale = h ** np.arange(3)[:, None]
    coefficients = QUINTIC @ np.vstack([first * scale, second * scale])
    derivatives = (np.polynomial.polynomial.polyder(coefficients, order) for order in range(3))
    return np.array([x ** np.arange(len(rows)) @ rows for rows in derivatives]) / scale


class Run:
    """One trajectory. Its clock starts by the ROS clock, and then runs at the scaled speed."""

    def __init__(self, message, goal=None):
        order = [message.joint_names.index(name) for name in NAMES]
        points, self.goal, self.stamp = message.points, goal, seconds(message.header.stamp)
        self.times = np.array([seconds(point.time_from_start) for point in points])
        self.states = np.array([[getattr(p, f) or [0.0, 0.0] for f in FIELDS] for p in points])
        self.states = self.states[..., order]
        self.efforts = np.array([point.effort or [0.0, 0.0] for point in points])[:, order]
        self.time = self.entry = None

    def advance(self, now, period, scaling, measured):
        if self.time is None:
            self.stamp = self.stamp or now
            self.time = now - self.stamp
            self.entry = self.time, measured
        else:
            self.time += period * scaling
        return self.sample(self.time)

    def sample(self, t):
        times, states = self.times, self.states
        if t >= times[-1]:
            return states[-1]
        index = np.searchsorted(times, t, side="right")
        begin, first = (times[index - 1], states[index - 1]) if index else self.entry
        h = times[index] - begin
        return between(first, states[index], h, (t - begin) / h)


class Controller(Node):
    def __init__(self):
        super().__init__("arm_controller")
        for name, value in SETTINGS.items():
            self.declare_parameter(name, value)
        self.run = self.now = self.command = self.server = None
        self.restarts = 0
        self.commands = self.create_publisher(JointState, "position_command", 10)
        kind = JointTrajectoryControllerState
        self.reports = self.create_publisher(kind, "~/controller_state", 10)
        self.create_subscription(JointState, "hardware", self.update, 10)

    def offer(self):
        self.create_subscription(JointTrajectory, "~/joint_trajectory", self.take, 10)
        self.server = ActionServer(
            self,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self.serve,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=lambda goal: GoalResponse(1 + self.is_valid(goal.trajectory)),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=5,
        )

    def setting(self, name):
        return self.get_parameter(name).value

    def is_valid(self, message):
        points, stamp = message.points, seconds(message.header.stamp)
        times = [seconds(point.time_from_start) for point in points]
        return bool(
            self.setting("active")
            and not self.setting("rejects")
            and sorted(message.joint_names) == sorted(NAMES)
            and points
            and all(np.diff(times) > 0)
            and all(len(point.positions) == 2 for point in points)
            and all(len(getattr(p, f)) in (0, 2) for p in points for f in (*FIELDS, "effort"))
            and not (stamp and stamp + times[-1] < self.now)
            and max(map(abs, points[-1].velocities), default=0) <= 1.19e-7
            and (self.setting("commands_effort") or not any(point.effort for point in points))
        )

    def take(self, message):
        if self.is_valid(message):
            self.run = Run(message)

    async def serve(self, handle):
        self.finish(-1, "Current goal cancelled due to new incoming action.")
        handle.done = Future(executor=self.executor)
        self.run = Run(handle.request.trajectory, handle)
        code, words = await handle.done
        (handle.abort if code else handle.canceled if words is None else handle.succeed)()
        return FollowJointTrajectory.Result(error_code=code, error_string=words or "")

    def finish(self, code, words):
        if self.run and self.run.goal:
            self.run.goal.done.set_result((code, words))
            self.run.goal = None

    def hold(self, q, effort=()):
        point = JointTrajectoryPoint(positions=list(q), effort=list(effort))
        self.run = Run(JointTrajectory(joint_names=NAMES, points=[point]))

    def update(self, state):
        now = seconds(state.header.stamp)
        measured = np.array([state.position, state.velocity, [0.0, 0.0]])
        if self.run is None or now - self.now > 0.9:  # the arm was placed by hand
            self.hold(state.position)
            self.command = JointState(name=NAMES, position=state.position)
        period = PERIOD if self.now is None or not 0 < now - self.now < 0.9 else now - self.now
        self.now = now
        if not self.setting("active") or self.restarts != self.setting("restarts"):
            self.restarts = self.setting("restarts")
            self.finish(-1, "Current goal cancelled during deactivate transition.")
            self.hold(self.command.position or state.position)
        run = self.run
        wanted = run.advance(now, period, self.setting("scaling"), measured)
        self.command = command = JointState(header=state.header, name=NAMES)
        if self.setting("commands_effort"):
            forward = [np.interp(run.time, run.times, joint) for joint in run.efforts.T]
            error = wanted - measured
            command.effort = (forward + STIFFNESS * error[0] + DAMPING * error[1]).tolist()
        else:
            command.position = run.sample(run.time + PERIOD)[0].tolist()
        self.commands.publish(command)
        if self.setting("active"):
            self.report(state, wanted, run)
        if run.goal:
            self.judge(run, wanted, measured)
        if self.server is None:
            self.offer()

    def report(self, state, wanted, run):
        report = JointTrajectoryControllerState(header=state.header, joint_names=NAMES)
        report.reference = JointTrajectoryPoint(**dict(zip(FIELDS, wanted.tolist(), strict=True)))
        report.feedback = JointTrajectoryPoint(positions=state.position, velocities=state.velocity)
        report.output.positions = self.command.position
        if self.setting("reports_time"):  # older releases state neither
            report.reference.time_from_start = duration(run.time)
            report.feedback.time_from_start = duration(self.now - run.stamp)
            full = self.setting("states_full_speed")
            report.speed_scaling_factor = 1.0 if full else self.setting("scaling")
        self.reports.publish(report)

    def judge(self, run, wanted, measured):
        request, late = run.goal.request, run.time - run.times[-1]
        given = request.path_tolerance if late < 0 else request.goal_tolerance
        given, beyond = {item.name: item for item in given}, False
        for name, error in zip(NAMES, abs(wanted - measured).T, strict=True):
            item = given.get(name, JointTolerance())
            own = self.setting(f"constraints.{name}.{'trajectory' if late < 0 else 'goal'}")
            beyond |= 0 < (item.position or own) < error[0] or 0 < item.velocity < error[1]
        if run.goal.is_cancel_requested:
            self.finish(0, None)
        elif beyond and late < 0:
            self.finish(-4, "Aborted due to path tolerance violation")
        elif beyond and 0 < seconds(request.goal_time_tolerance) < late:
            self.finish(-5, "Aborted due to goal_time_tolerance")
        else:
            if late >= 0 and not beyond:
                self.finish(0, "Goal successfully reached!")
                self.hold(wanted[0], run.efforts[-1])
            return
        self.hold(measured[0])


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    rclpy.spin(Controller())
