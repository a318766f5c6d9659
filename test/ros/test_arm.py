"""The 6-joint arm in Gazebo, with our three nodes."""

import json
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ros_client import Result, Rig

from riem_planner import Robot
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.inputs.files import locate
from riem_planner.ros.demo.pick_and_place import PARAMETER_FILE, URDF, part_as_payload
from riem_planner.ros.demo.run import EXECUTABLES
from riem_planner.ros.messages import seconds, to_reference
from riem_planner.ros.processes import NodeProcesses

SOURCE = Path(__file__).parents[2]
ROBOT = Robot.from_urdf(URDF, limits=SOURCE / "config/arm_limits.yaml")
MANUAL = (SOURCE / "docs/ros.md").read_text()
LEFT = np.array([2.2, 0.5, 1.0, 0.8, 1.0, -1.0])
RIGHT = np.array([-2.2, 0.2, 1.5, -0.8, 0.6, 1.0])


@pytest.fixture(scope="module")
def rig():
    with NodeProcesses("client", "/") as nodes:
        for executable in EXECUTABLES:
            quicker = {"command_timeout": 3.0} if executable == "simulator_node" else {}
            nodes.start(executable, locate(PARAMETER_FILE), quicker)
        yield Rig(nodes, "tracking_controller")


def cross(rig, **fields):
    """Send the arm to the side on which it is not."""
    rig.simulate(0.05)
    rig.forget()
    goal = RIGHT if rig.position[0] > 0 else LEFT
    handle = rig.send(goal, execute=True, **fields)
    handle.goal = goal
    return handle


def arrives(rig, handle):
    """The RMS tracking error of a motion that has succeeded."""
    result = rig.finish(handle)[1]
    assert result.status == Result.OK, result.message
    rig.simulate(0.1)
    assert abs(rig.position - handle.goal).max() < 5e-4
    plan, (times, q) = to_reference(rig.sent[0], ROBOT.joint_names), rig.measured()
    times -= seconds(rig.sent[0].header.stamp)
    errors = (q - plan.at(times))[(times >= 0) & (times <= plan.end)]
    assert len(errors) > 200
    return np.sqrt(np.mean(errors**2))


def at_full_speed(rig, handle):
    return rig.under_way(handle, lambda: abs(rig.states[-1].velocity[0]) > 0.97 * 2.0)


def acceleration_step(rig):
    """The largest change between set points, as a share of what the jerk limits allow."""
    times, _, _, a = rig.commanded()
    return (abs(np.diff(a, axis=0)) / np.diff(times)[:, None] / ROBOT.limits.jerk).max()


def test_it_tracks(rig):
    print(f"RMS {(error := arrives(rig, cross(rig))):.2g} rad")
    assert error < 2e-3


@pytest.fixture
def unloading(rig):
    yield
    for node in ("tracking_controller", "simulator"):
        rig.set(node, payload="")
    rig.simulate(0.8)


@pytest.mark.parametrize("mass", [1.6, 2.4])
def test_it_arrives_with_a_payload_a_fifth_off(rig, unloading, mass):
    rig.set("simulator", payload=json.dumps(part_as_payload(mass)))
    rig.set("tracking_controller", payload=json.dumps(part_as_payload(2.0)))
    rig.simulate(0.8)
    held = np.array(rig.states[-1].effort) - ROBOT.gravity_torque(rig.position)
    lever = ROBOT.with_payload(part_as_payload(1.0)).gravity_torque(rig.position)
    assert held[2] == pytest.approx(mass * (lever - ROBOT.gravity_torque(rig.position))[2], 0.01)
    handle = cross(rig, options=json.dumps({"payload": part_as_payload(2.0)}))
    error = arrives(rig, handle)
    print(f"RMS {error:.2g} rad, {abs(rig.position - handle.goal).max():.2g} from the goal")


def test_a_goal_replaced_in_mid_motion_makes_no_jump_in_the_acceleration(rig):
    first = at_full_speed(rig, cross(rig))
    back = LEFT if first.goal is RIGHT else RIGHT
    second = rig.send(back, execute=True)
    assert rig.finish(first)[1].status == Result.REPLACED
    result = rig.finish(second)[1]
    assert result.status == Result.OK, result.message
    assert abs(result.trajectory.points[0].velocities[0]) > 1.0
    # Both trajectories, as the controller got them, from the second's beginning to the join.
    old, new = (to_reference(sent, ROBOT.joint_names) for sent in rig.sent)
    delay = seconds(rig.sent[1].header.stamp) - seconds(rig.sent[0].header.stamp)
    join = new.end - to_reference(result.trajectory, ROBOT.joint_names).end
    t = np.linspace(0, join, 500)
    jump = abs(new.at(t, 2) - old.at(t + delay, 2)).max()
    print(f"jump {jump:.2g} rad/s², steps of {acceleration_step(rig):.2f} of the jerk limit")
    assert jump < 1e-5
    assert acceleration_step(rig) <= 1


@pytest.mark.parametrize("cost", ["", "time"])
def test_a_cancel_at_full_speed_keeps_every_limit(rig, cost):
    handle = at_full_speed(rig, cross(rig, cost=cost))
    handle.cancel_goal_async()
    assert rig.finish(handle)[1].status == Result.CANCELLED
    rig.assert_rests()
    assert abs(rig.position - handle.goal).max() > 0.5
    limits, (times, q), (_, v, a) = ROBOT.limits, rig.measured(), rig.commanded()[1:]
    speeds = rig.measured("velocity")[1]
    shares = {
        "range": (abs(q) / limits.upper).max(),
        "commanded velocity": (abs(v) / limits.velocity).max(),
        "commanded acceleration": (abs(a) / limits.acceleration).max(),
        "commanded jerk": acceleration_step(rig),
        "torque": (abs(rig.measured("effort")[1]) / limits.effort).max(),
    }
    rates = abs(np.diff(speeds, axis=0)) / np.diff(times)[:, None] / limits.acceleration
    print({name: round(float(x), 4) for name, x in shares.items()}, "measured:", rates.max())
    assert max(shares.values()) <= 1 + 1e-6
    assert shares["torque"] < 1
    assert rates.max() < 1.05  # feedback comes on top of a plan that rides the limit
    assert rig.ask(handle.goal, execute=True).status == Result.OK


@pytest.mark.parametrize("example", sorted(path.name for path in SOURCE.glob("examples/ros_*.py")))
def test_the_examples_run(rig, example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example])
    monkeypatch.setattr("builtins.input", lambda _: "yes")
    runpy.run_path(SOURCE / "examples" / example, run_name="__main__")
    expected = {"ros_cancel.py": "cancelled", "ros_plan.py": "points"}
    assert expected.get(example, "ok") in capsys.readouterr().out
    assert rig.change().objects == []


def test_the_manuals_first_motion_is_small_slow_and_from_where_the_arm_stands(rig, monkeypatch):
    (snippet,) = re.findall(r"```python\n([^`]*joint_positions[^`]*)```", MANUAL)
    monkeypatch.setattr("builtins.input", lambda _: "")
    rig.simulate(0.3)
    rig.forget()
    before = rig.position
    exec(snippet.replace("wrist_3_joint", "wrist_roll"), {})
    rig.simulate(0.1)
    np.testing.assert_allclose(rig.position - before, [0, 0, 0, 0, 0, 0.05], atol=1e-3)
    assert abs(rig.commanded()[2]).max() < 0.05


def test_without_a_controller_it_holds_and_with_riccati_gains_it_tracks(rig):
    rig.catch_up()
    before = rig.position
    assert rig.nodes.stop("controller_node", signal.SIGINT) == 0
    rig.nodes.wait(lambda: not rig.states[-1].effort, "the brakes")
    rig.assert_rests()
    rig.nodes.start("controller_node", locate(PARAMETER_FILE), {"law": "riccati"})
    rig.wait_for_control()
    np.testing.assert_allclose(rig.position, before, atol=1e-3)
    print(f"RMS {(error := arrives(rig, cross(rig, cost='acceleration', duration=3.5))):.2g} rad")
    assert error < 2e-3


def test_a_dead_simulator_ends_the_goal(rig):
    handle = at_full_speed(rig, cross(rig))
    assert rig.nodes.stop("simulator_node", signal.SIGINT) == 0
    result = rig.finish(handle)[1]
    assert (result.status, "told to stop" in result.message) == (Result.NO_JOINT_STATE, True)


def test_the_demo_picks_and_places(tmp_path):
    command = [SOURCE / "run", "demo", "--arm", "--output", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "bag",
        "report.html",
        "summary.json",
    ]
    assert summary["rms_tracking_error"] < 2e-3
    assert summary["final_error"] < 1e-3
    assert summary["measured_cost"] == pytest.approx(summary["planned_cost"], rel=0.02)
    assert summary["planned_cost"] > 1.5 * summary["quintic_cost"]  # it goes round the wall
    page = (tmp_path / "report.html").read_text()
    with open_recording(tmp_path / "bag") as recording:
        legs = [end - start for start, end in recording.plan.spans]
    shown = re.search(r"<h1>Verified: ([\d.]+) s, .*<li>Gazebo carried", page, re.DOTALL)
    assert float(shown[1]) == pytest.approx(sum(legs), abs=0.1) and len(legs) == 3
