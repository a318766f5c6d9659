"""Every way in which a motion ends, under our controller and under a position-mode one."""

import math
import os
import signal

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from mock_rig import ACCELERATION, HIGH, JERK, LOW, NAMES, mock_rig
from rclpy.action import ActionClient
from ros_client import Feedback, Result, box, rows
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_planner.ros.client import Client
from riem_planner.ros.messages import seconds, to_reference

BESIDE = np.array([-0.7, 1.5])
CRATE = box("crate", (0.72, 0, 0.62))
"""In the way of the forearm, when the shoulder is at about 0.55."""
SETTLING = 1.5
"""Seconds in which our controller, at 100 Hz, gets over an abrupt stop."""
POSITION_MODE = pytest.mark.parametrize("nodes", ["position"], indirect=True)


@pytest.fixture(scope="module", params=["position", "ours"])
def nodes(request, tmp_path_factory):
    with mock_rig(tmp_path_factory.mktemp("rig"), ours=request.param == "ours") as rig:
        yield rig


@pytest.fixture
def rig(nodes):
    nodes.change(remove=nodes.change().objects)
    nodes.place()
    return nodes


def scalings(rig):
    """Sets each speed scaling that the controller has, with and without its stating the time."""
    for scaling, reports_time in [(1.0, True)] if rig.ours else [(1, 1), (0.5, 1), (0.5, 0)]:
        rig.place()
        if not rig.ours:
            rig.set("arm_controller", scaling=float(scaling), reports_time=bool(reports_time))
        yield scaling
    if not rig.ours:
        rig.set("arm_controller", reports_time=True)


def assert_smooth(rig, scaling=1.0):
    """The set points keep every limit, and none is further from the last than its limits allow."""
    times, q, v, a = rig.commanded()
    # Only a scaled controller enters a new trajectory at a time that depends on its delivery.
    passed = scaling * np.diff(times)[:, None] + (0.02 if 0 < scaling < 1 else 1e-6)
    for values, limit in ((q, [1.0, 3.0]), (v, ACCELERATION), (a, JERK)):
        assert (abs(np.diff(values, axis=0)) <= passed * limit + 1e-3 * (values is q)).all()
    assert abs(a).max() <= ACCELERATION + 1e-6


def test_a_goal_succeeds_when_the_arm_is_there(rig):
    for scaling in scalings(rig):
        handle = rig.send(BESIDE, execute=True)
        result = rig.assert_ends(handle, Result.OK)
        assert abs(rig.position - BESIDE).max() <= 0.01
        (sent,) = rig.sent
        assert sent.points == result.trajectory.points
        assert rows(sent, "effort").size == 0
        assert not rows(sent, "velocities")[-1].any()
        moving = [item for item in handle.feedback if item.phase == Feedback.EXECUTING]
        assert moving[-1].progress > 0.5
        assert max(item.tracking_error for item in moving) < 0.1
        assert_smooth(rig, scaling)


@pytest.mark.parametrize(
    ("style", "start", "goal", "end"),
    [
        *(
            (style, [0.3, -0.7], [0.35, -0.6], [0.35, -0.6])
            for style in (
                *("order_and_extras", "empty_velocity", "nan_velocity_effort"),
                *("split_publishers", "empty_position"),
            )
        ),
        pytest.param("plain", [0.3, 2.5005], [0.3, 2.4], [0.3, 2.4], id="just_outside_limit"),
        pytest.param("plain", [13.0, 0.3], [0.5, 0.3], [0.5 + 4 * math.pi, 0.3], id="multi_turn"),
    ],
)
def test_joint_states_as_drivers_send_them(nodes, style, start, goal, end):
    nodes.place(start, style)
    result = nodes.assert_ends(nodes.send(goal, execute=True), Result.OK)
    planned = rows(result.trajectory, "positions")
    # Joints with publishers of their own may have been read at different times.
    assert abs(nodes.measured()[1] - planned[0]).min(axis=0).max() < 1e-12
    np.testing.assert_allclose(planned[-1], end, atol=1e-6)
    np.testing.assert_allclose(nodes.position, end, atol=0.01)
    assert planned[:, 1].max() <= max(planned[0, 1], 2.5) + 1e-7


def test_states_that_come_in_parts_get_one_command(nodes):
    nodes.place(style="split_publishers")
    commands = nodes.listen(JointState, "effort_command" if nodes.ours else "position_command")
    nodes.nodes.wait(lambda: len(commands) > 20, "commands")
    assert np.diff([seconds(command.header.stamp) for command in commands]).min() > 0


def test_what_is_unsafe_is_not_sent(rig):
    for fields, status, words in [
        ({"start": LOW + 0.05}, Result.START_MISMATCH, "away from the start"),
        ({"options": "start_velocity: [1, 0]"}, Result.START_MISMATCH, "at rest"),
        ({"options": "goal_velocity: [1, 0]"}, Result.INVALID_INPUT, "at rest"),
        ({"options": "ignore: [limits]"}, Result.INVALID_INPUT, "ignores limits"),
    ]:
        rig.assert_ends(rig.send(HIGH, execute=True, **fields), status, words)
    rig.assert_rests()
    assert rig.sent == []


@POSITION_MODE
def test_nothing_is_sent_by_a_clock_that_is_not_the_robots(rig):
    """The controller would enter the trajectory, and every stop, at another point."""
    for skew, words in ((0.3, "behind"), (-0.3, "ahead of")):
        rig.set("arm", skew=skew)
        rig.simulate(1.3)
        rig.assert_ends(rig.send(HIGH, execute=True), Result.NO_JOINT_STATE, words)
    assert rig.sent == []


@POSITION_MODE
def test_a_new_goal_is_not_sent_into_an_obstacle_that_came_while_it_was_planned(rig):
    rig.set("arm_controller", scaling=0.01)  # so that no plan is too late to join
    first = rig.send([-0.8, 0.0], execute=True)
    rig.under_way(first, lambda: rig.sent)
    rig.simulate(0.3)
    second = rig.send([0.7, 0.0], execute=True, options="starts: 20")
    rig.under_way(second, lambda: Feedback.PLANNING in [item.phase for item in second.feedback])
    rig.change(scene=[CRATE])
    rig.assert_ends(second, Result.GOAL_IN_COLLISION, "crate")
    rig.set("arm_controller", scaling=1.0)
    rig.assert_ends(first, Result.OK)
    assert len(rig.sent) == 1


def test_a_paused_controller_is_waited_for_replaced_cancelled_and_given_up(nodes):
    """Speed scaling 0, which only the position-mode controller has; ours is frozen instead."""
    rig = nodes
    rig.place()
    if rig.ours:
        os.kill(rig.nodes.pid(rig.executable), signal.SIGSTOP)
        rig.simulate(0.3)
        outcome = rig.finish(rig.send(BESIDE, execute=True))[1]
        os.kill(rig.nodes.pid(rig.executable), signal.SIGCONT)
        assert (outcome.status, "does not answer" in outcome.message) == ("no_controller", True)
        rig.assert_rests(1.0)
        assert abs(rig.position - LOW).max() < 0.02
        return

    def pause(handle):
        rig.set("arm_controller", scaling=0.0)
        rig.assert_rests(0.1)
        assert not handle.outcome.done()
        return rig.position

    first = rig.move()
    paused_at = pause(first)
    second = rig.send([0.5, 1.0], execute=True)
    rig.assert_ends(first, Result.REPLACED)
    rig.simulate(0.1)
    np.testing.assert_allclose(rig.position, paused_at, rtol=0, atol=1e-8)
    rig.set("arm_controller", scaling=1.0)
    rig.assert_ends(second, Result.OK)
    assert_smooth(rig)
    for status, words in ((Result.CANCELLED, "rests"), (Result.EXECUTION_FAILED, "pause_timeout")):
        rig.place()
        paused_at = pause(handle := rig.move(-0.8))
        if status == Result.CANCELLED:
            handle.cancel_goal_async()
        rig.assert_ends(handle, status, words)
        rig.set("arm_controller", scaling=1.0)
        rig.simulate(0.4)
        np.testing.assert_allclose(rig.position, paused_at, rtol=0, atol=1e-8)


def test_a_cancel_brakes_on_the_path_within_the_limits(rig):
    for scaling in scalings(rig):
        handle = rig.move()
        handle.cancel_goal_async()
        status, result = rig.finish(handle)
        assert (status, result.status) == (GoalStatus.STATUS_CANCELED, Result.CANCELLED)
        assert Feedback.STOPPING in [item.phase for item in handle.feedback]
        rig.assert_rests()
        assert rig.position[0] < HIGH[0] - 0.3
        assert_smooth(rig, scaling)
        plan = to_reference(result.trajectory, NAMES)
        path = plan.at(np.linspace(0, plan.end, 20000))
        assert max(abs(path - q).max(axis=1).min() for q in rig.commanded()[1]) < 2e-4


def test_a_new_goal_joins_the_motion_and_a_bad_one_leaves_it_alone(rig):
    for scaling in scalings(rig):
        first = rig.move(-0.85)
        assert rig.ask([0.0, 2.9], execute=True).status == Result.GOAL_OUT_OF_RANGE
        assert rig.ask(LOW, start=LOW, execute=True).status == Result.START_MISMATCH
        second = rig.send([0.5, 1.0], execute=True)
        rig.assert_ends(first, Result.REPLACED)
        joined = rig.assert_ends(second, Result.OK).trajectory
        assert abs(rows(joined, "velocities")[0]).max() > 0.1
        assert abs(rig.position - [0.5, 1.0]).max() <= 0.01
        assert_smooth(rig, scaling)


@POSITION_MODE
def test_the_newest_goal_wins_though_an_older_is_slow_to_read(rig):
    wordy = f"allowed_contacts: {[['upper', 'fore']] * 2000}"
    older, newer = rig.send(HIGH, execute=True, options=wordy), rig.send(BESIDE, execute=True)
    rig.assert_ends(newer, Result.OK)
    assert rig.finish(older)[1].status in (Result.REPLACED, Result.OK)
    assert abs(rig.position - BESIDE).max() <= 0.01


@POSITION_MODE
def test_ctrl_c_of_a_client_cancels_its_goal(rig):
    with pytest.raises(KeyboardInterrupt), Client("/mock/riem_planner") as planner:
        planner.move(HIGH, velocity_scaling=0.5)
        rig.nodes.wait(lambda: rig.position[0] > -0.9, "the motion")
        raise KeyboardInterrupt
    rig.nodes.wait(lambda: len(rig.sent) == 2, "the stop")
    rig.assert_rests(1.0)
    assert rig.position[0] < HIGH[0] - 0.3


def test_a_new_obstacle_stops_the_arm_which_then_goes_round(rig):
    handle = rig.move(-0.9)
    assert rig.change(scene=[box("aside", (0, 1, 0))]).status == Result.OK
    assert rig.change(attached=[{"link_name": "tool", "object": {"id": "aside"}}]).status == "busy"
    assert len(rig.sent) == 1
    assert rig.change(scene=[CRATE]).objects == ["aside", "crate"]
    rig.assert_ends(handle, Result.OK)
    assert len(rig.sent) == 3
    assert abs(rig.position - HIGH).max() <= 0.01
    q = rig.commanded()[1]
    elbow = 0.6 * np.array([np.cos(q[:, 0]), np.sin(q[:, 0])])
    forearm = np.array([np.cos(q.sum(axis=1)), np.sin(q.sum(axis=1))])
    points = elbow.T + np.linspace(0, 0.4)[:, None, None] * forearm.T
    assert abs(points - [0.72, 0.62]).max(axis=2).min() > 0.05


def test_a_reviewed_plan_is_checked_again_and_never_changed(rig):
    plan = rig.call(HIGH)
    assert rig.sent == []
    again = {"plan_id": plan.plan_id, "execute": True}
    rig.assert_ends(rig.send(HIGH, **again), Result.INVALID_INPUT, "every other field")
    rig.assert_ends(rig.send(plan_id="x", execute=True), Result.INVALID_INPUT, "no plan")
    rig.change(scene=[CRATE])
    rig.assert_ends(rig.send(**again), Result.COLLISION, "crate")
    rig.change(remove=["crate"])
    handle = rig.under_way(rig.send(**again), lambda: rig.position[0] > -0.9)
    assert [sent.points for sent in rig.sent] == [plan.trajectory.points]
    rig.change(scene=[CRATE])
    rig.assert_ends(handle, Result.COLLISION, "rests on its path")
    assert rig.position[0] < 0.4
    assert_smooth(rig)
    rig.change(remove=["crate"])
    rig.assert_ends(rig.send(**again), Result.START_MISMATCH, "away from the start")


def test_an_obstacle_too_near_to_brake_for_leaves_the_arm_to_the_controllers_hold(rig):
    handle = rig.move()
    angle = rig.position[0] + 0.2
    rig.change(scene=[box("post", (0.5 * math.cos(angle), 0, 0.5 * math.sin(angle)))])
    rig.assert_ends(handle, Result.COLLISION, "no room to brake")
    rig.assert_rests(SETTLING)


@pytest.mark.parametrize("style", ["silent", "incomplete"])
def test_joint_states_that_break_off_stop_the_arm(rig, style):
    handle = rig.move(-0.95, options="velocity_scaling: 0.4")
    rig.set("arm", style=style)
    rig.assert_ends(handle, Result.NO_JOINT_STATE)
    if style == "incomplete":
        rig.assert_ends(rig.send(LOW, execute=True), Result.NO_JOINT_STATE, "for elbow in")
    rig.set("arm", style="plain")
    rig.assert_rests(SETTLING)
    assert rig.position[0] < HIGH[0] - 0.3


def test_time_that_jumps_back_stops_the_arm(rig):
    handle = rig.move()
    rig.set("arm", rewind=30.0)
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "jumped back")
    rig.assert_rests(SETTLING)
    assert rig.position[0] < 0.5


def test_an_arm_that_cannot_follow_is_given_up(rig):
    handle = rig.move()
    rig.set("arm", jammed=True)
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "tolerance")
    rig.simulate(0.4)
    assert abs(rig.commanded()[1][-1] - rig.position).max() < 0.01


def test_a_controller_that_aborts_for_another_client_is_left_to_it(rig):
    name = f"{rig.controller}/follow_joint_trajectory"
    other = ActionClient(rig.node, FollowJointTrajectory, name)
    rig.nodes.wait(other.server_is_ready, name)
    handle = rig.move(-0.9, options="velocity_scaling: 0.1")
    still = {"positions": rig.position.tolist(), "velocities": [0.0, 0.0]}
    points = [JointTrajectoryPoint(**still, time_from_start=Duration(sec=t)) for t in (0, 1)]
    goal = FollowJointTrajectory.Goal(trajectory=JointTrajectory(joint_names=NAMES, points=points))
    taken = rig.nodes.result(other.send_goal_async(goal), "the other goal")
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "aborted the trajectory with error -1")
    assert rig.nodes.result(taken.get_result_async(), "its end").result.error_code == 0
    assert len(rig.sent) == 1
    other.destroy()


def test_ctrl_c_of_the_planner_brakes_the_arm_and_ends_the_goal(rig):
    handle = rig.move()
    assert rig.nodes.stop("planner_node", signal.SIGINT) == 0
    rig.start_planner()
    rig.assert_ends(handle, Result.CANCELLED, "shutting down")
    rig.assert_rests()
    assert rig.position[0] < HIGH[0] - 0.3
    assert_smooth(rig)
    rig.connect()
    rig.wait_for_control()


def test_a_controller_that_rejects_or_dies_or_is_absent(rig):
    if rig.ours:
        handle = rig.move()
        assert rig.nodes.stop(rig.executable, signal.SIGINT) == 0
        rig.start_controller(joints=["elbow"])
        rig.assert_ends(handle, Result.EXECUTION_FAILED, "shutting down")
        rig.wait_for_control()
    else:
        rig.set("arm_controller", rejects=True)
    rig.assert_rests(0.3)
    rig.assert_ends(rig.send(BESIDE, execute=True), Result.EXECUTION_FAILED, "rejected")
    rig.assert_rests()
    if rig.ours:
        rig.nodes.stop(rig.executable)
        rig.start_controller()
        rig.wait_for_control()
    rig.place()
    handle = rig.move()
    rig.nodes.stop(rig.executable, signal.SIGKILL)
    rig.assert_ends(handle, Result.NO_CONTROLLER, "has gone")
    rig.assert_ends(rig.send(LOW, execute=True), Result.NO_CONTROLLER)
    rig.assert_rests()
