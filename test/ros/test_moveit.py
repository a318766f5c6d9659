"""move_group's names over DDS, with the 6-joint arm in Gazebo."""

import copy

import numpy as np
import pinocchio as pin
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped, TransformStamped
from moveit_client import MoveGroupClient
from moveit_messages import (
    ADD,
    BOX,
    CARTESIAN,
    CYLINDER,
    NAMES,
    REMOVE,
    at_pose,
    constraints,
    diff,
    held,
    inside,
    joints,
    may_touch,
    named,
    one_cell,
    pose,
    solid,
    state,
    turn_error,
    turned,
    write_config,
    xyz,
)
from moveit_msgs import msg
from ros_client import Result, Rig, rows
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectoryPoint

from riem_planner import Robot
from riem_planner.inputs.files import locate
from riem_planner.ros.demo.pick_and_place import PARAMETER_FILE, URDF
from riem_planner.ros.messages import seconds, to_reference, to_stamp
from riem_planner.ros.parameters import LATCHED
from riem_planner.ros.processes import NodeProcesses

Codes = msg.MoveItErrorCodes
ROBOT = Robot.from_urdf(URDF, limits="package://riem_planner/config/arm_limits.yaml")
HOME = np.array([0.0, 0.3, 1.4, 0.0, 1.44, 0.0])
CAP = 0.9


def waist_at(angle):
    return np.r_[angle, HOME[1:]]


ASIDE, FAR = waist_at(0.9), waist_at(2.4)


def tool(q):
    return ROBOT.frame_pose(q, "tool")


def shifted(q, *by):
    return pin.SE3(np.eye(3), np.array(by, float)) * tool(q)


BETWEEN = tool((HOME + ASIDE) / 2).translation
"""The tool passes here on the direct way from HOME to ASIDE."""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("arm_moveit_config"))
    planner = {"moveit": True, "moveit_config": str(config), "max_velocity_scaling": CAP}
    planner |= {"least_planning_time": 60.0}
    own = config / "planner.yaml"
    own.write_text(locate(PARAMETER_FILE).read_text().replace(URDF, f"{config}/arm.urdf.xacro"))
    with NodeProcesses("client", "/") as nodes:
        nodes.start("planner_node", own, planner)
        nodes.start("controller_node", locate(PARAMETER_FILE))
        nodes.start("simulator_node", locate(PARAMETER_FILE), {"real_time_factor": 2.0})
        rig = Rig(nodes, "tracking_controller")
        rig.group = MoveGroupClient(nodes)
        yield rig


@pytest.fixture
def group(rig):
    yield rig.group
    assert rig.group.apply(msg.PlanningScene(robot_state=state(HOME, is_diff=False)))


@pytest.fixture
def at_home(rig, group):
    rig.simulate(0.05)
    if abs(rig.position - HOME).max() > 1e-3:
        succeeds(group.move(joints(HOME)))
    rig.simulate(0.05)
    rig.forget()


def succeeds(answer):
    assert answer.error_code.val == Codes.SUCCESS, answer.error_code.message
    return answer


def fails(answer, code, words):
    said = answer.error_code
    assert (said.val, words in said.message, said.source) == (code, True, "riem_planner"), said


def sampled(trajectory, derivative=0, names=NAMES):
    """Rows along the curve that a controller would run."""
    curve = to_reference(trajectory.joint_trajectory, names)
    return curve.at(np.linspace(0, curve.end, 300), derivative)


def planned(answer):
    return sampled(succeeds(answer).trajectory)


def places(q):
    return np.array([tool(row).translation for row in q])


def tool_speeds(trajectory):
    pairs = zip(sampled(trajectory), sampled(trajectory, 1), strict=True)
    return np.array([np.linalg.norm((ROBOT.frame_jacobian(q, "tool") @ v)[:3]) for q, v in pairs])


def from_line(points, first, last):
    along = (last - first) / np.linalg.norm(last - first)
    return np.linalg.norm(np.cross(points - first, along), axis=1)


def arrived(rig):
    rig.simulate(0.1)
    return rig.position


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


def test_ptp_lin_and_circ(rig, group, at_home):
    q = planned(group.plan(at_pose(tool(ASIDE)), planner_id="PTP"))
    assert abs(q[:, 1:] - HOME[1:]).max() < 2e-3 and abs(q[-1] - ASIDE).max() < 1e-4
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


def test_a_newer_goal_takes_over_in_mid_motion(rig, group, at_home):
    first = group.send(joints(FAR), max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    second = succeeds(group.move(joints(HOME), start=rig.position))
    fails(group.finish(first), Codes.PREEMPTED, "newer goal")
    assert second.trajectory_start.joint_state.velocity[0] > 0.3
    assert abs(arrived(rig) - HOME).max() < 1e-3


def test_the_load_changes_only_at_rest(rig, group, at_home):
    handle = group.send(joints(FAR), max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    part = held(solid("part", (0, 0, 0.1), (0.04,) * 3, frame="tool"))
    assert not group.apply(diff(attached=[part]))
    group.publish("attached_collision_object", part)
    fails(group.finish(handle), Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE, "carries")
    assert [one.object.id for one in group.scene().robot_state.attached_collision_objects] == [
        "part"
    ]
    succeeds(group.plan(joints(HOME)))


def test_a_goals_scene_diff_counts_for_that_goal_alone(rig, group, at_home):
    post = solid("post", BETWEEN, (0.06,) * 3)
    for scene in (diff(post), diff(octomap=one_cell(BETWEEN))):
        options = {"plan_only": True, "planning_scene_diff": scene}
        q = sampled(succeeds(group.move(joints(ASIDE), options=options)).planned_trajectory)
        assert np.linalg.norm(places(q) - BETWEEN, axis=1).min() > 0.03
    assert group.scene().world == msg.PlanningSceneWorld()
    assert group.apply(diff(solid("ghost", tool(ASIDE).translation)))
    fails(group.move(joints(ASIDE)), Codes.GOAL_IN_COLLISION, "'ghost'")
    succeeds(
        group.move(joints(ASIDE), options={"planning_scene_diff": diff(named("ghost", REMOVE))})
    )
    assert not group.validity().valid


def test_an_object_is_attached_carried_and_put_down(rig, group, at_home):
    grip = pin.SE3(np.eye(3), np.array([0, 0, 0.08]))
    part = solid("part", (tool(HOME) * grip).translation, (0.04, 0.04, 0.1))
    part.subframe_names, part.subframe_poses = ["tip"], [pose((0, 0, -0.05))]
    group.publish("collision_object", part)
    group.publish("attached_collision_object", held(named("part", ADD), weight=0.01))
    scene = group.scene()
    (carried,) = scene.robot_state.attached_collision_objects
    assert (scene.world.collision_objects, carried.link_name, carried.weight) == ([], "tool", 0.01)
    np.testing.assert_allclose(xyz(carried.object.pose.position), grip.translation, atol=1e-3)
    below = (tool(ASIDE) * grip).translation
    group.publish("planning_scene", diff(solid("bin", below, (0.03,) * 3)))
    fails(group.plan(joints(ASIDE)), Codes.GOAL_IN_COLLISION, "'part'")
    whole = group.plan(joints(ASIDE), start_state=state(HOME, is_diff=False))  # as pymoveit2's
    fails(whole, Codes.GOAL_IN_COLLISION, "'part'")
    above_bin = constraints(inside([0, 0, 0.05], link="part/tip", frame="bin"))
    above_bin.orientation_constraints = [turned(np.eye(3), link="part/tip", frame="bin")]
    succeeds(group.move(above_bin))
    group.publish("attached_collision_object", held(named("part", REMOVE), link=""))
    placed = {one.id: xyz(one.pose.position) for one in group.scene().world.collision_objects}
    np.testing.assert_allclose(placed["part"], np.add(below, [0, 0, 0.1]), atol=1e-3)


def test_a_start_state_brings_its_own_load_and_fingers(group):
    rod = held(solid("rod", (0, 0, 0.15), (0.02, 0.02, 0.2), frame="tool"))
    assert group.apply(diff(solid("post", (tool(ASIDE).translation - [0, 0, 0.2]), (0.05,) * 3)))
    succeeds(group.plan(joints(ASIDE), start=HOME))
    loaded = group.plan(joints(ASIDE), start_state=state(HOME, attached=[rod]))
    fails(loaded, Codes.GOAL_IN_COLLISION, "'rod'")
    beside = tool(ASIDE).act(np.array([0, 0.04, 0.02]))
    assert group.apply(diff(solid("post", beside, (0.01,) * 3)))
    succeeds(group.plan(joints(ASIDE), start=HOME))
    opened = group.plan(joints(ASIDE), start_state=state([*HOME, 0.04], [*NAMES, "finger"]))
    fails(opened, Codes.GOAL_IN_COLLISION, "'left'")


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


def test_forward_and_inverse_kinematics(rig, group):
    camera = TransformStamped(header=Header(frame_id="base_link"), child_frame_id="camera")
    camera.transform.translation.z = 1.0
    latched = rig.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    latched.publish(TFMessage(transforms=[camera]))

    def forward(*links, frame="camera"):
        fields = {"header": Header(frame_id=frame), "robot_state": state(FAR)}
        return group.call("compute_fk", fk_link_names=list(links), **fields)

    rig.nodes.wait(lambda: forward("tool").error_code.val == Codes.SUCCESS, "tf_static")
    answer = forward("tool", "wrist")
    for name, found in zip(answer.fk_link_names, answer.pose_stamped, strict=True):
        wanted = ROBOT.frame_pose(FAR, name).translation - [0, 0, 1]
        np.testing.assert_allclose(xyz(found.pose.position), wanted, atol=1e-12)
    fails(forward("tol"), Codes.INVALID_LINK_NAME, "'tool'")
    fails(forward("tool", frame="map"), Codes.FRAME_TRANSFORM_FAILURE, "'map'")

    def inverse(target=answer.pose_stamped[0], **fields):
        fields = {
            "group_name": "arm",
            "robot_state": state(FAR + 0.2),
            "pose_stamped": target,
        } | fields
        return group.call("compute_ik", ik_request=msg.PositionIKRequest(**fields))

    np.testing.assert_allclose(
        succeeds(inverse()).solution.joint_state.position[:6], FAR, atol=1e-6
    )
    bent = tool(np.add(FAR, [0, 0, 0, 1, 0, 1]))
    bent, downward = (
        PoseStamped(pose=pose(bent.translation, bent.rotation)),
        joints([-1.0], 1.0, ["wrist_pitch"]),
    )
    assert succeeds(inverse(bent)).solution.joint_state.position[4] > 0
    flipped = succeeds(inverse(bent, constraints=downward))
    assert flipped.solution.joint_state.position[4] < 0
    assert group.apply(diff(solid("post", tool(FAR).translation)))
    succeeds(inverse())
    fails(inverse(avoid_collisions=True), Codes.NO_IK_SOLUTION, "'post'")
    fails(inverse(PoseStamped(pose=pose((2, 0, 0)))), Codes.NO_IK_SOLUTION, "out of reach")
    fails(inverse(group_name="hand"), Codes.INVALID_LINK_NAME, "name one")


def test_state_validity_tells_contacts_and_constraints(group):
    ball = solid("ball", tool(HOME).act(np.array([0.07, 0, -0.04])), (0.03,), kind=2)
    assert group.validity(HOME).valid
    assert not group.validity([*HOME[:5], 3.1]).valid
    assert group.apply(diff(ball))
    answer = group.validity(HOME, group_name="arm")
    (contact,) = answer.contacts
    assert (answer.valid, contact.contact_body_1, contact.contact_body_2) == (
        False,
        "gripper",
        "ball",
    )
    assert (contact.body_type_2, contact.depth) == (
        contact.WORLD_OBJECT,
        pytest.approx(0.01, abs=1e-4),
    )
    assert group.apply(diff(allowed_collision_matrix=may_touch("ball", "gripper")))
    assert group.validity(HOME).valid
    for padding, valid in ((0.07, False), (0.0, True)):
        assert group.apply(diff(link_padding=[msg.LinkPadding(link_name="wrist", padding=padding)]))
        padded = group.validity(HOME)
        assert (padded.valid, len(padded.contacts)) == (valid, 1 - valid)
    judged = group.validity(HOME, constraints=joints([0.3, 0.3], 0.1, NAMES[:2]))
    results = [(one.result, one.distance) for one in judged.constraint_result]
    assert (judged.valid, results) == (False, [(False, pytest.approx(0.2)), (True, 0)])


def test_the_scene_is_shared_with_our_own_interface_and_shown_to_rviz(rig, group):
    seen = rig.listen(msg.PlanningScene, "monitored_planning_scene")
    shape = {"type": "cylinder", "dimensions": [0.2, 0.05]}
    rig.change(scene=[{"id": "ours", "primitives": [shape], "pose": {"position": [1, 0, 0]}}])
    assert group.apply(diff(solid("theirs", tool(ASIDE).translation), octomap=one_cell([0, 1, 1])))
    assert rig.ask(ASIDE, HOME).status == Result.GOAL_IN_COLLISION
    scene = group.scene()
    assert [one.id for one in scene.world.collision_objects] == ["ours", "theirs"]
    assert list(scene.world.collision_objects[0].primitives[0].dimensions) == [0.2, 0.05]
    assert scene.world.octomap == one_cell([0, 1, 1])
    rig.nodes.wait(lambda: any(one.world == scene.world for one in seen), "the whole scene")
    rig.nodes.wait(lambda: seen[-1].is_diff and seen[-1].robot_state.joint_state.name, "a posture")
    names = group.scene(msg.PlanningSceneComponents.WORLD_OBJECT_NAMES)
    assert names.world.collision_objects == [named("ours", ADD), named("theirs", ADD)]
    assert group.apply(scene)
    assert group.scene().world == scene.world


def test_an_obstacle_that_is_refused_on_a_topic_bars_all_plans(rig, group):
    lost = solid("crate", frame="conveyor")
    assert not group.apply(diff(solid("fine", (1, 1, 1)), lost))
    assert group.scene().world.collision_objects == []
    succeeds(group.plan(joints(ASIDE), start=HOME))
    for cure in (solid("crate", (1, 1, 1)), named("crate", REMOVE), named("crate", REMOVE)):
        group.publish("collision_object", lost)
        fails(group.plan(joints(ASIDE)), Codes.COLLISION_CHECKING_UNAVAILABLE, "'conveyor'")
        assert "'conveyor'" in rig.ask(ASIDE, HOME).message
        group.publish("collision_object", cure)
        succeeds(group.plan(joints(ASIDE), start=HOME))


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


SEEN = msg.Constraints(visibility_constraints=[msg.VisibilityConstraint()])
REFUSED = [
    ({"group_name": "leg"}, Codes.INVALID_GROUP_NAME, "'leg'"),
    ({"goal": msg.Constraints()}, Codes.INVALID_GOAL_CONSTRAINTS, "at least one"),
    ({"goal": SEEN}, Codes.INVALID_GOAL_CONSTRAINTS, "visibility"),
    ({"goal": joints([np.nan] * 6)}, Codes.INVALID_GOAL_CONSTRAINTS, "'waist'"),
    ({"goal": joints([3.5, *HOME[1:]])}, Codes.GOAL_STATE_INVALID, "'waist'"),
    ({"goal": constraints(inside([2, 0, 0]))}, Codes.NO_IK_SOLUTION, "out of reach"),
    ({"goal": at_pose(tool(FAR), link="tcp")}, Codes.INVALID_LINK_NAME, "'tcp'"),
    ({"goal": at_pose(tool(FAR), frame="map")}, Codes.FRAME_TRANSFORM_FAILURE, "'map'"),
    ({"path_constraints": SEEN}, Codes.FAILURE, "visibility"),
    (
        {"trajectory_constraints": msg.TrajectoryConstraints(constraints=[joints(HOME)])},
        Codes.FAILURE,
        "trajectory_constraints",
    ),
    ({"reference_trajectories": [msg.GenericTrajectory()]}, Codes.FAILURE, "reference_traj"),
    ({"planner_id": "lin"}, Codes.FAILURE, "LIN"),
    ({"pipeline_id": "welding"}, Codes.FAILURE, "'welding'"),
    ({"planner_id": "CIRC"}, Codes.INVALID_MOTION_PLAN, "'interim'"),
    ({"max_velocity_scaling_factor": -0.1}, Codes.FAILURE, "max_velocity_scaling_factor"),
    ({"max_cartesian_speed": 0.1}, Codes.INVALID_LINK_NAME, "cartesian_speed_limited_link"),
    ({"options": {"look_around": True}}, Codes.FAILURE, "look_around"),
    ({"start": [3.0, 0, 0, 0, 0, 0]}, Codes.START_STATE_INVALID, "where the robot is"),
    ({"start_state": state([0.0], ["wiast"])}, Codes.INVALID_ROBOT_STATE, "'waist'"),
    (
        {"options": {"planning_scene_diff": diff(link_scale=[msg.LinkScale(scale=2.0)])}},
        Codes.FAILURE,
        "link_scale",
    ),
    (
        {"options": {"planning_scene_diff": diff(solid("fog", size=(3, 3, 3)))}},
        Codes.START_STATE_IN_COLLISION,
        "allow that in the collision matrix.",
    ),
]


@pytest.mark.parametrize(("fields", "code", "words"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_cannot_be_honoured_is_refused_with_a_code_and_a_reason(rig, fields, code, words):
    fields, sent = dict(fields), len(rig.sent)
    handle = rig.group.send(fields.pop("goal", joints(FAR)), **fields)
    fails(rig.group.finish(handle), code, words)
    assert (handle.ended_as, len(rig.sent)) == (GoalStatus.STATUS_ABORTED, sent)
