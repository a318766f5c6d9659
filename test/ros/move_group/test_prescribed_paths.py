"""Pilz's commands and Cartesian paths."""

import numpy as np
import pinocchio as pin
import pytest
from moveit_arm import (
    ASIDE,
    BETWEEN,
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
)
from moveit_messages import (
    CARTESIAN,
    at_pose,
    constraints,
    diff,
    inside,
    joints,
    pose,
    solid,
    state,
)
from ros_client import rows
from std_msgs.msg import Header


def test_ptp_lin_and_circ(rig, group, at_home):
    q = planned(group.plan(at_pose(tool(ASIDE)), planner_id="PTP"))
    assert abs(q[:, 1:] - HOME[1:]).max() < 2e-3 and abs(q[-1] - ASIDE).max() < 1e-4
    lopsided = joints(ASIDE)
    lopsided.joint_constraints[0].tolerance_above = 0.2
    assert planned(group.plan(lopsided, start=HOME, planner_id="PTP"))[-1] == pytest.approx(ASIDE)
    first, last = places([HOME, ASIDE])
    for goal in (joints(ASIDE), at_pose(tool(ASIDE))):
        line = group.plan(goal, start=HOME, planner_id="LIN", max_velocity_scaling_factor=0.5)
        assert from_line(places(planned(line)), first, last).max() <= 1e-4
        assert (
            0.95 < tool_speeds(line.trajectory).max() / (0.5 * CARTESIAN["max_trans_vel"]) < 1.001
        )
    centre = np.array([0, 0, first[2]])
    for name, point in (("center", centre), ("interim", BETWEEN)):
        via = constraints(inside(point), name=name)
        arc = group.plan(at_pose(tool(ASIDE)), start=HOME, planner_id="CIRC", path_constraints=via)
        radii = np.linalg.norm(places(planned(arc)) - centre, axis=1)
        assert abs(radii - first[0]).max() <= 1e-4
    pipeline = "pilz_industrial_motion_planner"
    succeeds(group.move(joints(ASIDE), planner_id="LIN", pipeline_id=pipeline))
    assert from_line(places(rig.measured()[1][::10]), first, last).max() < 2e-3
    assert group.apply(diff(solid("post", BETWEEN, (0.05,) * 3)))
    fails(group.plan(joints(HOME), planner_id="PTP"), Codes.PLANNING_FAILED, "'post'")


def cartesian(group, *waypoints, **fields):
    usual = {"group_name": "arm", "max_step": 0.01, "avoid_collisions": True}
    usual |= {"waypoints": [pose(one.translation, one.rotation) for one in waypoints]}
    return succeeds(group.call("compute_cartesian_path", **usual | fields))


def test_a_cartesian_path_passes_its_waypoints_in_small_steps(rig, group, at_home):
    corner, end = shifted(HOME, 0, 0.15, 0), shifted(HOME, 0, 0.15, 0.1)
    answer = cartesian(group, tool(rig.position), corner, end, revolute_jump_threshold=0.015)
    q = rows(answer.solution.joint_trajectory, "positions")
    assert answer.fraction == 1
    assert np.linalg.norm(np.diff(places(q), axis=0), axis=1).max() <= 0.01
    assert abs(np.diff(q, axis=0)).max() <= 0.015
    ends = tool(HOME).translation, corner.translation, end.translation
    assert np.minimum(from_line(places(q), *ends[:2]), from_line(places(q), *ends[1:])).max() < 1e-3
    succeeds(group.execute(answer.solution))
    assert tool(arrived(rig)).isApprox(end, 1e-3)
    step, spin = (
        pin.SE3(np.eye(3), np.array([0, 0, 0.03])),
        pin.SE3(pin.exp3(np.r_[0, 0, 0.5]), np.zeros(3)),
    )
    own = cartesian(
        group, step, spin, step, header=Header(frame_id="tool"), start_state=state(HOME)
    )
    assert tool(sampled(own.solution)[-1]).isApprox(tool(HOME) * step * spin * step, 1e-5)


def test_a_path_to_where_the_arm_is_stands_still(rig, group, at_home):
    goals = joints(HOME), at_pose(tool(HOME))
    plans = [
        group.plan(goal, start=HOME, planner_id=name) for goal in goals for name in ("PTP", "LIN")
    ]
    assert max(abs(planned(one) - HOME).max() for one in plans) < 1e-6
    still = cartesian(group, tool(rig.position))
    assert still.fraction == 1
    succeeds(group.execute(still.solution))
    assert abs(arrived(rig) - HOME).max() < 1e-3


def test_a_cartesian_path_ends_where_it_cannot_go_on(rig, group, at_home):
    wall = solid("wall", shifted(HOME, 0, 0.25, 0).translation, (0.1, 0.1, 0.1))
    assert group.apply(diff(wall))
    waypoints = shifted(HOME, 0, 0.1, 0), shifted(HOME, 0, 0.3, 0)
    part = cartesian(group, *waypoints)
    assert "'wall'" in part.error_code.message
    assert 0.6 < part.fraction < 0.625  # the gripper's radius is 0.05
    reached = places(sampled(part.solution))[-1, 1]
    assert reached == pytest.approx(0.1 + 0.4 * (part.fraction - 0.5), abs=1e-5)
    through = cartesian(group, *waypoints, avoid_collisions=False)
    assert through.fraction == 1
    fails(group.execute(through.solution), Codes.INVALID_MOTION_PLAN, "'wall' collide")
    assert rig.sent == []
