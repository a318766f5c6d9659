"""Goals, constraints, groups and planners of a motion request."""

import numpy as np
import pinocchio as pin
import pytest
from action_msgs.msg import GoalStatus
from moveit_arm import (
    ASIDE,
    CAP,
    FAR,
    HOME,
    Codes,
    arrived,
    fails,
    from_line,
    places,
    planned,
    sampled,
    shifted,
    succeeds,
    tool,
    tool_speeds,
    waist_at,
)
from moveit_messages import (
    BOX,
    CYLINDER,
    NAMES,
    at_pose,
    constraints,
    diff,
    inside,
    joints,
    solid,
    turn_error,
    turned,
)
from moveit_msgs import msg
from ros_client import rows

from riem_planner.ros.messages import seconds


def test_a_joint_goal_is_executed_shown_and_reported(rig, group, at_home):
    shown = rig.listen(msg.DisplayTrajectory, "display_planned_path")
    rig.nodes.wait(lambda: group.plan(joints(ASIDE)) and shown, "the display")
    handle = group.send(joints(ASIDE), planner_id="RRTConnectkConfigDefault", pipeline_id="ompl")
    result = succeeds(group.finish(handle))
    assert handle.ended_as == GoalStatus.STATUS_SUCCEEDED
    assert abs(arrived(rig) - ASIDE).max() < 1e-3
    assert (handle.feedback[0], handle.feedback[-1]) == ("PLANNING", "MONITOR")
    assert "in place of RRTConnectkConfigDefault" in result.error_code.message
    assert (shown[-1].model_id, shown[-1].trajectory) == ("arm", [result.planned_trajectory])
    start = result.trajectory_start.joint_state
    assert list(start.name) == [*NAMES, "finger", "thumb"]
    np.testing.assert_allclose(start.position[:6], HOME, atol=1e-3)
    assert result.planning_time > 0
    again = succeeds(group.move(joints(ASIDE, 0.01), start=rig.position))
    assert np.ptp(rows(again.planned_trajectory.joint_trajectory, "positions"), axis=0).max() < 0.01


def test_a_pose_is_planned_alone_and_then_executed(rig, group, at_home):
    target = shifted(HOME, -0.05, 0.2, 0.1)
    result = succeeds(group.move(at_pose(target), options={"plan_only": True}))
    assert rig.sent == []
    points = result.planned_trajectory.joint_trajectory.points
    assert np.diff([seconds(point.time_from_start) for point in points]).max() <= 0.1 + 1e-8
    assert tool(points[-1].positions).isApprox(target, 1e-5)
    handle = group.send_trajectory(
        result.planned_trajectory, controller_names=["tracking_controller"]
    )
    succeeds(group.finish(handle))
    assert "MONITOR" in handle.feedback
    assert tool(arrived(rig)).isApprox(target, 1e-3)
    fails(group.execute(result.planned_trajectory), Codes.START_STATE_INVALID, "start_tolerance")


def test_joint_tolerances_make_a_region(group):
    goal = joints([1.0, 0.3], 0.2, NAMES[:2])
    goal.joint_constraints[0].tolerance_below = 0.4
    end = planned(group.plan(goal, start=HOME))[-1]
    assert 0.6 <= end[0] < 0.62
    assert abs(end[1] - 0.3) <= 0.2


@pytest.mark.parametrize(
    ("kind", "size"), [(BOX, (0.1, 0.3, 0)), (CYLINDER, (0.1, 0.08)), (2, (0.1,))]
)
def test_a_position_goal_is_a_region_for_a_point_on_the_link(group, kind, size):
    centre = pin.SE3(pin.exp3(np.array([0.2, 0.0, 0.5])), shifted(HOME, 0, 0.4, 0.1).translation)
    wanted = inside(centre.translation, kind, size, rotation=centre.rotation)
    wanted.target_point_offset.z = 0.1
    end = planned(group.plan(constraints(wanted), start=HOME))[-1]
    x, y, z = point = abs(centre.actInv(tool(end).act(np.array([0, 0, 0.1]))))
    if kind == BOX:
        beyond = max(x - 0.05, y - 0.15)
        assert z < 1e-6
    else:
        beyond = (
            max(np.hypot(x, y) - 0.08, z - 0.05)
            if kind == CYLINDER
            else np.hypot.reduce(point) - 0.1
        )
    assert -5e-3 < beyond <= 0  # on the near side


@pytest.mark.parametrize("parameterization", [0, 1])
@pytest.mark.parametrize("tolerances", [(1e-3,) * 3, (0.1, 0.2, 0.3), (1e-3, 1e-3, 3.14)])
def test_an_orientation_goal_keeps_its_tolerances(group, parameterization, tolerances):
    rotation = pin.exp3(np.array([0.5, -0.6, 0.9])) @ tool(HOME).rotation
    wanted = turned(rotation, tolerances, parameterization=parameterization)
    end = planned(group.plan(constraints(wanted), start=HOME))[-1]
    errors = turn_error(wanted, tool(end).rotation)
    assert (errors <= tolerances).all()
    assert (errors.max() > 0.05) == (max(tolerances) > 0.05)


def test_the_best_of_the_alternatives_that_are_free_is_taken(group):
    near, blocked = waist_at(0.5), waist_at(-0.3)
    assert group.apply(diff(solid("post", tool(blocked).translation, (0.05,) * 3)))
    beyond_reach = constraints(inside([2, 0, 0]))
    answer = group.plan(joints(FAR), beyond_reach, at_pose(tool(near)), joints(blocked), start=HOME)
    assert tool(planned(answer)[-1]).isApprox(tool(near), 1e-5)


def test_path_constraints_hold_at_every_instant(rig, group, at_home):
    goal = np.array([1.0, 0.8, 0.5, 0.0, 1.84, 1.0])
    level = turned(tool(HOME).rotation, (0.02, 0.02, 3.14), parameterization=0)
    ends = places([HOME, goal])
    along = pin.Quaternion.FromTwoVectors(np.array([1.0, 0, 0]), ends[1] - ends[0]).matrix()
    tube = inside(ends.mean(axis=0), BOX, (2, 0.02, 0.02), rotation=along)
    kept = constraints(level, tube)
    kept.joint_constraints = joints([0.0], 0.05, ["forearm_roll"]).joint_constraints
    assert from_line(places(planned(group.plan(joints(goal)))), *ends).max() > 0.03
    q = sampled(succeeds(group.move(joints(goal), path_constraints=kept)).planned_trajectory)
    assert abs((places(q) - ends[0]) @ along)[:, 1:].max() <= 0.01 + 1e-6
    assert max(turn_error(level, tool(row).rotation)[:2].max() for row in q) <= 0.02 + 1e-6
    assert abs(q[:, 3]).max() <= 0.05 + 1e-6
    assert abs(arrived(rig) - goal).max() < 1e-3
    away = group.plan(joints(FAR), start=HOME, path_constraints=kept)
    fails(away, Codes.GOAL_VIOLATES_PATH_CONSTRAINTS, "path constraint on the position of 'tool'")
    back = group.plan(joints(HOME), start=FAR, path_constraints=kept)
    fails(back, Codes.START_STATE_VIOLATES_PATH_CONSTRAINTS, "the start")


def test_scaling_factors_the_cap_and_the_cartesian_speed_bound_the_motion(group):
    def peaks(**fields):
        trajectory = succeeds(group.plan(joints(FAR), start=HOME, **fields)).trajectory
        speed, acceleration = (abs(sampled(trajectory, order))[:, 0].max() for order in (1, 2))
        return speed / 2.0, acceleration / 6.0, tool_speeds(trajectory).max()

    assert peaks(planner_id="time")[:2] == pytest.approx((CAP, 1.0), rel=0.02)
    slow = peaks(max_velocity_scaling_factor=0.2, max_acceleration_scaling_factor=0.1)
    assert 0.18 < slow[0] <= 0.2 + 1e-6 and 0.08 < slow[1] <= 0.1 + 1e-6
    limited = peaks(cartesian_speed_limited_link="tool", max_cartesian_speed=0.3)
    assert 0.28 < limited[2] <= 0.3 + 1e-6


def test_several_groups(rig, group, at_home):
    goal = [0.5, 1.0, -0.5]
    result = succeeds(group.move(joints(goal, names=NAMES[3:]), group_name="wrist"))
    assert result.planned_trajectory.joint_trajectory.joint_names == NAMES[3:]
    assert abs(arrived(rig) - [*HOME[:3], *goal]).max() < 1e-3
    opened = joints([0.03, 0.03], names=["finger", "thumb"])
    hand = succeeds(group.plan(opened, group_name="hand")).trajectory
    assert sampled(hand, names=["finger"])[-1] == pytest.approx([0.03])
    fails(group.move(opened, group_name="hand"), Codes.CONTROL_FAILED, "own controller")
    whole = group.plan(joints(ASIDE), group_name="wrist")
    fails(whole, Codes.INVALID_GOAL_CONSTRAINTS, "do not move it")


def test_the_planners_are_listed_and_have_no_parameters(group):
    listed = group.call("query_planner_interface").planner_interfaces
    for interface in listed:
        name = interface.planner_ids[0]
        succeeds(
            group.plan(
                joints(ASIDE), start=HOME, pipeline_id=interface.pipeline_id, planner_id=name
            )
        )
    assert {"PTP", "LIN", "CIRC"} <= set(listed[0].planner_ids)
    group.call("set_planner_params", params=msg.PlannerParams(keys=["range"], values=["0.1"]))
    assert group.call("get_planner_params").params == msg.PlannerParams()
