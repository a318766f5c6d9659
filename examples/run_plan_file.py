"""Run a plan file, such as one of `riem-planner excite`, on a FollowJointTrajectory controller.

python run_plan_file.py excite.json /tracking_controller/follow_joint_trajectory

The planner node takes no part, so nothing watches the cell: the plan is safe only in the scene that
it was planned for. Ctrl-C cancels the motion.
"""

import sys

import rclpy
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState

from riem_planner import Trajectory
from riem_planner.control.reference import Reference
from riem_planner.ros.messages import to_trajectory

NEAR, PATIENCE = 0.005, 20.0  # in rad or m, and in s

file, action = sys.argv[1:]
plan = Trajectory.load(file)
curve = Reference(plan.times, *plan.sample(plan.times)[:3]).finer(0.01)

rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # so that Ctrl-C can still cancel
node, measured = rclpy.create_node("run_plan_file"), {}
arrived = rclpy.Future()


def take(state):
    measured.update(zip(state.name, state.position, strict=False))
    if measured.keys() >= set(plan.joint_names):
        arrived.set_result(True)


def awaited(future, seconds=None):
    rclpy.spin_until_future_complete(node, future, timeout_sec=seconds)
    return future.result()


node.create_subscription(JointState, "joint_states", take, qos_profile_sensor_data)
controller = ActionClient(node, FollowJointTrajectory, action)
if not controller.wait_for_server(PATIENCE) or not awaited(arrived, PATIENCE):
    sys.exit(f"there is no action {action}, or no joint_states for {', '.join(plan.joint_names)}.")
for joint, start in zip(plan.joint_names, curve.positions[0], strict=True):
    if not abs(measured[joint] - start) <= NEAR:
        sys.exit(f"{joint} is at {measured[joint]:.4f}. Move it to the plan's start, {start:.4f}.")

goal = FollowJointTrajectory.Goal(trajectory=to_trajectory(curve, plan.joint_names))
handle = awaited(controller.send_goal_async(goal))
if not handle.accepted:
    sys.exit("the controller rejects the plan. Its log says why.")
try:
    outcome = awaited(handle.get_result_async())
except KeyboardInterrupt:
    awaited(handle.cancel_goal_async(), PATIENCE)
    sys.exit("cancelled")
if outcome.status != GoalStatus.STATUS_SUCCEEDED:
    sys.exit(f"the motion failed: {outcome.result.error_string}")
print("ok")
