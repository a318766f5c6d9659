"""On the wall clock and over the controller's topic: an arm that compensates gravity itself."""

import numpy as np
import pytest
from mock_rig import HIGH, LOW, NAMES, URDF, mock_rig
from ros_client import Result
from trajectory_msgs.msg import JointTrajectory

from riem_planner import Robot
from riem_planner.ros.messages import to_reference

ROBOT = Robot.from_urdf(URDF)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    planner = {"use_sim_time": False, "interface": "topic", "effort": "without_gravity"}
    planner |= {"goal_tolerance": 0.03, "rest_velocity": 0.05, "goal_timeout": 10.0}
    planner |= {"path_tolerance": 1.0}  # the wall clock does not wait for a busy machine
    with mock_rig(
        tmp_path_factory.mktemp("rig"),
        planner=planner,
        arm={"simulated": False, "compensates_gravity": True},
        controller={"commands_effort": True, "joints": NAMES[::-1]},
    ) as rig:
        yield rig


def test_effort_leaves_gravity_out_and_the_joints_are_the_controllers(rig):
    """Its feedback is so weak that gravity's torque, given twice, would move it by 0.7 rad."""
    obeyed = rig.listen(JointTrajectory, "arm_controller/joint_trajectory")
    rig.place()
    result = rig.ask([0.4, -0.2], cost="acceleration", duration=1.5, execute=True)
    assert result.status == Result.OK, result.message
    assert result.trajectory.joint_names == NAMES[::-1]
    np.testing.assert_allclose(rig.position, [-0.2, 0.4], atol=0.03)
    plan = to_reference(obeyed[0], NAMES)
    assert np.diff(plan.times).max() <= 0.01 + 1e-8
    full = ROBOT.inverse_dynamics(plan.positions, plan.velocities, plan.accelerations)
    np.testing.assert_allclose(plan.effort, full - ROBOT.gravity_torque(plan.positions), atol=1e-9)
    assert plan.effort[-2].all()
    assert not plan.effort[-1].any()  # the controller keeps the last for good


def test_a_cancel_over_the_topic_brakes(rig):
    rig.place()
    handle = rig.send(HIGH[::-1], execute=True)
    rig.under_way(handle, lambda: rig.position[0] > -0.8).cancel_goal_async()
    assert rig.finish(handle)[1].status == Result.CANCELLED
    assert len(rig.sent) == 2
    assert rig.position[0] < HIGH[0] - 0.3


def test_a_trajectory_that_the_controller_ignores_ends_the_goal(rig):
    rig.place()
    rig.set("arm_controller", rejects=True)
    result = rig.ask(HIGH[::-1], execute=True)
    assert (result.status, "does not follow" in result.message) == (Result.EXECUTION_FAILED, True)
    np.testing.assert_allclose(rig.position, LOW, atol=0.01)
