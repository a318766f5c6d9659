"""Faults that showed against ros2_control's and UR's controllers, which the mock reproduces."""

import json
import math
from contextlib import contextmanager

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from mock_rig import ACCELERATION, HIGH, LOW, NAMES, mock_rig
from ros_client import Feedback, Result, box
from visualization_msgs.msg import MarkerArray

from riem_planner.ros.messages import seconds, to_reference
from riem_planner.ros.parameters import LATCHED

CYCLE, SPEED = 0.01, 1.0
"""The mock's period, and the shoulder's speed limit."""
NEAR = LOW + np.array([0.1, 0.0])
ACTION = pytest.mark.parametrize("nodes", ["action"], indirect=True)
TOPIC = pytest.mark.parametrize("nodes", ["topic"], indirect=True)
WITH_OLD_MESSAGES = """
from control_msgs.msg import JointTrajectoryControllerState as State
from riem_planner.ros.planner_node import main

def missing(_):
    raise AttributeError("control_msgs before 5.3.0 has no speed_scaling_factor")

State.speed_scaling_factor = property(missing, lambda *_: None)
main()
"""


@pytest.fixture(scope="module", params=["action", "topic"])
def nodes(request, tmp_path_factory):
    """The planner that uses the topic has the control_msgs of an older release as well."""
    folder, program = tmp_path_factory.mktemp("rig"), "planner_node"
    if request.param == "topic":
        (folder / "planner.py").write_text(WITH_OLD_MESSAGES)
        program = str(folder / "planner.py")
    planner = {"interface": request.param, "pause_timeout": 30.0, "delivery_margin": 0.03}
    with mock_rig(folder, planner=planner, program=program) as rig:
        yield rig


@pytest.fixture
def rig(nodes):
    nodes.place()
    return nodes


def start(rig, **fields):
    """Like `move`. The planner times a stop and the delivery then, so that is in slow motion."""
    with rig.slow_motion(10):
        handle = rig.under_way(rig.send(HIGH, execute=True, **fields), lambda: rig.sent)
    return rig.under_way(handle, lambda: rig.position[0] > -0.8)


def now(rig):
    rig.catch_up()
    return seconds(rig.states[-1].header.stamp)


def scale(rig, scaling):
    """Move the slider, and return when the controller has run for two cycles since."""
    rig.set("arm_controller", scaling=scaling)
    rig.simulate(2.5 * CYCLE)


def cancel(rig, handle):
    """Cancel, and return once the stop has been sent."""
    count = len(rig.sent)
    handle.cancel_goal_async()
    rig.nodes.wait(lambda: len(rig.sent) > count or handle.outcome.done(), "the stop")
    rig.simulate(3 * CYCLE)


def assert_no_step(rig, since=0.0):
    """From one cycle to the next, the command's speed changes only as the limit allows."""
    times, q = rig.commands()
    times, q = times[times >= since], q[times >= since]
    speeds = np.diff(q, axis=0) / np.diff(times)[:, None]
    changes = abs(np.diff(speeds, axis=0)) / (times[2:] - times[:-2])[:, None] * 2
    assert changes.max() <= ACCELERATION * (1 + 1e-3)


@contextmanager
def command_stays(rig):
    since = now(rig)
    yield
    rig.simulate(0.3)
    times, q = rig.commands()
    assert np.ptp(q[times >= since], axis=0).max() < 1e-12


def test_a_cancel_takes_effect_as_soon_as_it_can_be_delivered(rig):
    handle = start(rig)
    with rig.slow_motion():
        cancelled = now(rig)
        cancel(rig, handle)
    result = rig.assert_ends(handle, Result.CANCELLED, "on its path")
    plan, (times, _, v, _) = to_reference(result.trajectory, NAMES), rig.commanded()
    planned = plan.at(times - seconds(rig.sent[0].header.stamp), 1)
    assert times[abs(v - planned).max(axis=1) > 1e-4][0] - cancelled < 0.16
    assert_no_step(rig)


@pytest.mark.parametrize("scaling", [0.3, 0.7])
def test_a_new_goal_and_a_cancel_under_speed_scaling_make_no_step(rig, scaling):
    """It comes before any test whose start is timed at full pace: each cycle counts here."""
    first = start(rig)
    scale(rig, scaling)
    since = now(rig)
    with rig.slow_motion(15):
        second = rig.send([1.0, 1.0], execute=True)
        rig.assert_ends(first, Result.REPLACED)
        rig.simulate(0.05)
        cancel(rig, second)
    rig.assert_ends(second, Result.CANCELLED, "on its path")
    assert_no_step(rig, since)


def test_old_positions_with_fresh_stamps_make_no_step(rig):
    rig.set("arm", style="frozen")
    handle = rig.send(HIGH, execute=True, options="velocity_scaling: 0.5")
    with rig.slow_motion():
        rig.under_way(handle, lambda: rig.sent)
    rig.under_way(handle, lambda: abs(rig.position - LOW).max() > 0.12)
    with rig.slow_motion():
        rig.assert_ends(handle, Result.NO_JOINT_STATE, "joint_states is live")
        rig.simulate(3 * CYCLE)
    rig.assert_rests(0.3)
    assert abs(rig.position - LOW).max() > 0.2
    assert rig.position[0] < 0
    assert_no_step(rig)
    with command_stays(rig):
        rig.assert_ends(rig.send(NEAR, execute=True), Result.START_MISMATCH, "controller measures")
    assert len(rig.sent) == 2


@TOPIC
def test_a_halt_begins_where_the_controller_measures_the_arm(rig):
    """The joint states are old, and the arm jams somewhere else."""
    handle = rig.move(-0.9, options="velocity_scaling: 0.4")
    rig.set("arm", style="frozen")
    rig.simulate(0.1)
    rig.set("arm", jammed=True)
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "told to stop where it is")
    rig.simulate(0.2)
    np.testing.assert_allclose(rig.commands()[1][-1], rig.position, rtol=0, atol=1e-9)


@ACTION
def test_a_start_that_is_a_little_off_is_approached_within_the_limits(rig):
    rig.assert_ends(rig.send(NEAR, start=LOW + 0.009, execute=True), Result.OK)
    assert_no_step(rig)


@ACTION
def test_an_angle_that_only_the_joint_states_wrap_is_commanded_without_a_jump(nodes):
    nodes.place([math.tau + 0.3, 0.0], "wrapped")
    nodes.assert_ends(nodes.send([0.4, 0.0], execute=True), Result.OK)
    np.testing.assert_allclose(nodes.position, [math.tau + 0.4, 0.0], atol=1e-6)
    assert_no_step(nodes)


def test_a_long_pause_is_waited_for_though_the_controller_states_full_speed(rig):
    rig.set("arm_controller", states_full_speed=True)
    handle = rig.under_way(rig.send([-0.4, 0.0], execute=True), lambda: rig.position[0] > -0.9)
    scale(rig, 0.0)
    with command_stays(rig):
        rig.simulate(2.2)  # longer than state_timeout
    scale(rig, 1.0)
    rig.assert_ends(handle, Result.OK)
    rig.set("arm_controller", states_full_speed=False)


@TOPIC
@pytest.mark.parametrize("reports_time", [True, False])
def test_a_restarted_controller_is_not_sent_the_old_curve(rig, reports_time):
    rig.set("arm_controller", reports_time=reports_time)
    first = rig.move(-0.8)
    rig.set("arm_controller", restarts=1 + reports_time)
    rig.simulate(0.15)
    with command_stays(rig):
        second = rig.send([0.5, 1.0], execute=True)
        rig.assert_ends(first, Result.EXECUTION_FAILED, "restarted")
        rig.assert_ends(second, Result.EXECUTION_FAILED, "nothing more is sent")
    rig.forget()
    rig.assert_ends(rig.send(rig.position + 0.05, execute=True), Result.OK)
    assert_no_step(rig)
    rig.set("arm_controller", reports_time=True)


@TOPIC
def test_nothing_is_sent_to_a_controller_that_has_fallen_silent(rig):
    handle = rig.move(-0.8)
    rig.set("arm_controller", active=False)
    rig.simulate(0.15)
    handle.cancel_goal_async()
    rig.assert_ends(handle, Result.NO_CONTROLLER, "Nothing more is sent")
    assert len(rig.sent) == 1


@ACTION
def test_noisy_positions_without_velocities_count_as_rest(nodes):
    nodes.place(style="noisy")
    for _ in range(12):
        result = nodes.ask(NEAR, start=LOW + 0.05, execute=True)
        assert "away from the start" in result.message  # and not that the arm is moving
    nodes.assert_ends(nodes.send(NEAR, execute=True), Result.OK, "estimated from positions")


def test_an_inactive_controller_is_not_called_ready(rig):
    said = rig.listen(DiagnosticArray, "/diagnostics")
    rig.nodes.wait(lambda: said and said[-1].status[0].message == "ready", "the diagnostics")
    rig.set("arm_controller", active=False)
    rig.nodes.wait(lambda: "is active" in said[-1].status[0].message, "the warning", 20)
    assert said[-1].status[0].level == said[-1].status[0].WARN
    rig.assert_ends(rig.send(NEAR, execute=True), Result.NO_CONTROLLER, "is active")
    assert rig.sent == []


def test_a_cancel_just_after_a_pause_begins_leaves_the_command_where_it_is(rig):
    handle = start(rig)
    scale(rig, 0.4)
    with rig.slow_motion():
        scale(rig, 0.0)
        with command_stays(rig):
            cancel(rig, handle)
            rig.set("arm", pace=1)
            rig.assert_ends(handle, Result.CANCELLED, "on its path")
            scale(rig, 1.0)


def test_a_cancel_just_after_a_pause_ends_brakes_within_the_limits(rig):
    handle = start(rig)
    scale(rig, 0.0)
    rig.simulate(0.3)
    paused_at = rig.position[0]
    with rig.slow_motion():
        rig.set("arm_controller", scaling=1.0)
        since = now(rig) + 2 * CYCLE  # the slider's own jump is not the planner's
        cancel(rig, handle)
    rig.assert_ends(handle, Result.CANCELLED, "on its path")
    rig.simulate(0.1)
    assert rig.position[0] - paused_at > 0.5 * SPEED**2 / (2 * ACCELERATION)  # no dead stop
    assert_no_step(rig, since)


def test_at_a_tenth_of_the_speed_starts_and_stops_are_not_ten_times_as_late(rig):
    scale(rig, 0.1)
    handle = rig.send(HIGH, execute=True)
    rig.under_way(handle, lambda: Feedback.EXECUTING in [item.phase for item in handle.feedback])
    rig.simulate(0.3)
    assert rig.commanded()[1][-1, 0] > LOW[0] + 1e-6
    scale(rig, 1.0)
    rig.under_way(handle, lambda: rig.position[0] > -0.8)
    scale(rig, 0.1)
    since = now(rig)
    rig.simulate(0.3)
    with rig.slow_motion():
        rig.catch_up()
        cancelled_at = rig.position[0]
        cancel(rig, handle)
    rig.assert_ends(handle, Result.CANCELLED, "on its path")
    assert rig.position[0] - cancelled_at < 0.5 * SPEED**2 / (2 * ACCELERATION)
    assert_no_step(rig, since)


@TOPIC
def test_an_obstacle_during_a_pause_is_gone_round_after_it(rig):
    handle = start(rig)
    scale(rig, 0.0)
    with command_stays(rig):
        rig.change(scene=[box("crate", (0.72, 0, 0.62))])
        rig.under_way(handle, lambda: len(rig.sent) == 2)
    rig.under_way(handle, lambda: len(rig.sent) == 3)
    since = now(rig)
    scale(rig, 1.0)
    rig.assert_ends(handle, Result.OK, "planned again, because the scene has changed")
    assert_no_step(rig, since)
    rig.change(remove=["crate"])


@ACTION
def test_a_change_that_does_not_fit_the_goals_options_is_no_obstacle(rig):
    rig.change(scene=[box("shelf", (0, 2, 0))])
    options = {"allowed_contacts": [["shelf", "fore"]], "scene": [box("bin", (0, -2, 0))]}
    handle = start(rig, options=json.dumps(options))
    scale(rig, 0.0)
    assert rig.change(remove=["shelf"], scene=[box("bin", (0, 3, 0))]).status == Result.OK
    scale(rig, 1.0)
    rig.assert_ends(handle, Result.OK)
    assert len(rig.sent) == 1
    rig.change(remove=["bin"])


@ACTION
def test_many_markers_wait_until_the_arm_rests(rig):
    shown = rig.listen(MarkerArray, "riem_planner/markers", LATCHED)
    handle = start(rig)
    rig.nodes.wait(lambda: shown, "the markers")
    scale(rig, 0.0)
    crates = [box(f"crate {index}", (index, 3, 0)) for index in range(100)]
    rig.change(scene=crates)
    rig.simulate(0.7)
    assert len(shown[-1].markers) < 100
    scale(rig, 1.0)
    rig.assert_ends(handle, Result.OK)
    rig.nodes.wait(lambda: len(shown[-1].markers) > 100, "the crates' markers")
    rig.change(remove=[crate["id"] for crate in crates])


@ACTION
def test_a_speed_scaling_above_one_ends_the_motion(rig):
    handle = rig.move(-0.95, options="velocity_scaling: 0.4")
    scale(rig, 1.5)
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "speed scaling of 1.")
    assert rig.position[0] < HIGH[0] - 0.3


@ACTION
def test_the_controllers_stricter_path_tolerance_holds(rig):
    rig.set("arm_controller", **{"constraints.shoulder.trajectory": 0.05})
    handle = rig.move(-0.9)
    rig.set("arm", jammed=True)
    rig.assert_ends(handle, Result.EXECUTION_FAILED, "error -4")
    rig.set("arm_controller", **{"constraints.shoulder.trajectory": 0.0})
    assert rig.commanded()[1][:, 0].max() - rig.position[0] < 0.05 + 2 * CYCLE * SPEED
