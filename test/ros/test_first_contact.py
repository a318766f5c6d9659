"""The tracking controller takes no trajectory for a robot that may still be braked."""

import time

import pytest
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState

from riem_planner.ros.controller_node import FIRST_CONTACT
from riem_planner.ros.messages import to_stamp
from riem_planner.ros.processes import NodeProcesses


class StillArm:
    """Sends a state for each that is answered, with the effort that a test gives it."""

    def __init__(self, nodes):
        node, self.effort, self.commands = nodes.node, [], []
        self._states = node.create_publisher(JointState, "joint_states", 10)
        node.create_subscription(JointState, "effort_command", self.commands.append, 10)
        node.create_timer(0.02, self._publish)

    def _publish(self):
        state = JointState(name=["shoulder", "elbow"], position=[0.0, 0.0], velocity=[0.0, 0.0])
        state.header.stamp, state.effort = to_stamp(1 + len(self.commands) / 250), self.effort
        self._states.publish(state)


@pytest.mark.parametrize("reports_effort", [True, False])
def test_it_waits_for_an_effort_or_says_that_there_is_none(pendulum_urdf, capfd, reports_effort):
    with NodeProcesses("client", "/") as nodes:
        name = "tracking_controller/follow_joint_trajectory"
        action, arm = ActionClient(nodes.node, FollowJointTrajectory, name), StillArm(nodes)
        nodes.start("controller_node", parameters={"urdf": str(pendulum_urdf)})
        nodes.wait(lambda: arm.commands, "a command")
        later = time.monotonic() + FIRST_CONTACT / 5
        nodes.wait(lambda: time.monotonic() > later, "time to pass")
        assert not action.server_is_ready()
        arm.effort = [0.0, 0.0] if reports_effort else []
        nodes.wait(action.server_is_ready, "the action")
    assert ("joint_states has no effort" in capfd.readouterr().err) != reports_effort
