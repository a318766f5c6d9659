"""Execution: foreign trajectories, stops, new obstacles and newer goals."""

import copy

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from moveit_arm import (
    ASIDE,
    BETWEEN,
    FAR,
    HOME,
    Codes,
    arrived,
    fails,
    places,
    succeeds,
    tool,
    waist_at,
)
from moveit_messages import (
    NAMES,
    at_pose,
    diff,
    joints,
    one_cell,
    solid,
)
from moveit_msgs import msg
from ros_client import Result
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectoryPoint

from riem_planner.ros.messages import to_stamp


def test_a_foreign_trajectory_is_verified_before_anything_moves(rig, group, at_home):
    def turning(angle, duration, name="waist", fields=("velocities", "accelerations")):
        trajectory = msg.RobotTrajectory()
        curve = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6], (0, duration), (0, 1)) * angle
        trajectory.joint_trajectory.joint_names = [name]
        for t in np.linspace(0, duration, 11):
            values = {"velocities": [curve.deriv()(t)], "accelerations": [curve.deriv(2)(t)]}
            point = JointTrajectoryPoint(**{key: values[key] for key in fields})
            point.positions, point.time_from_start = [curve(t)], to_stamp(t, Duration)
            trajectory.joint_trajectory.points.append(point)
        return trajectory

    unsafe = Codes.INVALID_MOTION_PLAN
    fails(group.execute(turning(0.9, 0.5)), unsafe, "acceleration limit of 'waist'")
    fails(group.execute(turning(2.0, 2.0)), unsafe, "max_velocity_scaling is 0.9")
    fails(group.execute(turning(0.9, 2.0, fields=())), unsafe, "no velocities")
    fails(group.execute(turning(0.02, 2.0, "finger")), unsafe, "own controller")
    fails(group.execute(msg.RobotTrajectory()), unsafe, "joint_names")
    good = turning(0.9, 1.5)
    cut = copy.deepcopy(good)
    del cut.joint_trajectory.points[6:]
    fails(group.execute(cut), unsafe, "'waist' ends at")
    fails(group.execute(good, controller_names=["other"]), Codes.CONTROL_FAILED, "only tracking")
    assert group.apply(diff(octomap=one_cell(BETWEEN)))
    fails(group.execute(good), unsafe, "<octomap>")
    assert rig.sent == []
    group.call("clear_octomap")
    succeeds(group.execute(good))
    assert abs(arrived(rig) - ASIDE).max() < 1e-3


@pytest.mark.parametrize("way", ["cancel", "event", "event for our own action"])
def test_a_cancel_or_a_stop_brakes_on_the_path(rig, group, at_home, way):
    if way == "event for our own action":
        handle = rig.send(FAR, execute=True, options="velocity_scaling: 0.2")
    elif way == "event":
        plan = group.plan(joints(FAR), max_velocity_scaling_factor=0.2)
        handle = group.send_trajectory(plan.trajectory)
    else:
        handle = group.send(joints(FAR), max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.1, "the motion")
    if way == "cancel":
        handle.cancel_goal_async()
    else:
        group.publish("trajectory_execution_event", String(data="stop"))
    result = group.finish(handle)
    if way == "event for our own action":
        assert result.status == Result.CANCELLED
    else:
        fails(result, Codes.PREEMPTED, "rests on its path")
    assert (handle.ended_as == GoalStatus.STATUS_CANCELED) == (way == "cancel")
    assert arrived(rig)[0] < 1.2
    assert abs(rig.states[-1].velocity[0]) < 0.02


@pytest.mark.parametrize("replan", [False, True])
def test_a_new_obstacle_stops_the_arm_and_replan_goes_round_it(rig, group, at_home, replan):
    options = {"replan": replan, "replan_delay": 0.05}
    goal = waist_at(1.9)
    handle = group.send(joints(goal), max_velocity_scaling_factor=0.35, options=options)
    rig.nodes.wait(lambda: rig.sent, "the motion")
    post = tool(waist_at(1.55)).translation
    group.publish("collision_object", solid("post", post, (0.05,) * 3))
    result = group.finish(handle)
    if replan:
        assert "planned again" in succeeds(result).error_code.message
    else:
        fails(result, Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE, "'post'")
    assert (abs(arrived(rig) - goal).max() < 1e-3) == replan
    assert np.linalg.norm(places(rig.measured()[1][::5]) - post, axis=1).min() > 0.025


def test_a_goal_in_the_tools_own_frame_is_not_planned_again(rig, group, at_home):
    goal = at_pose(tool(HOME).actInv(tool(waist_at(1.9))), frame="tool")
    handle = group.send(goal, max_velocity_scaling_factor=0.2, options={"replan": True})
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    group.publish("collision_object", solid("post", tool(waist_at(1.9)).translation, (0.05,) * 3))
    fails(group.finish(handle), Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE, "not planned")


def test_another_groups_goal_is_refused_if_the_held_joints_have_moved(rig, group, at_home):
    first = group.send(joints(ASIDE), planner_id="PTP", max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    second = group.move(joints([0.5, 1.0, -0.5], names=NAMES[3:]), group_name="wrist")
    fails(second, Codes.START_STATE_INVALID, "away from where the request has it")
    succeeds(group.finish(first))


def test_a_newer_goal_takes_over_in_mid_motion(rig, group, at_home):
    first = group.send(joints(FAR), max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    second = succeeds(group.move(joints(HOME), start=rig.position))
    fails(group.finish(first), Codes.PREEMPTED, "newer goal")
    assert second.trajectory_start.joint_state.velocity[0] > 0.3
    assert abs(arrived(rig) - HOME).max() < 1e-3
