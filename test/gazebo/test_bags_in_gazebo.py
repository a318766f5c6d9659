"""Analysis, identification and replay of what a UR5 did in Gazebo. -s shows the figures."""

import json

import excitation
import numpy as np
import pytest
from browser import open_page
from numpy.testing import assert_allclose
from recordings import Recorder, command, in_gazebo, quintics

from riem_planner import Robot, excite, plan
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.study import analyze
from riem_planner.control.reference import Reference
from riem_planner.gazebo.simulation import GazeboRobot
from riem_planner.inputs.files import locate

UR5 = locate("package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf")
ROBOT = Robot.from_urdf(UR5)
ENDS = np.array([[0, -1.2, 1, -1, 0.5, 0], [1.2, -0.6, 0.3, -0.2, 1.3, 1]])
QUINTIC = Reference(np.array([0.0, 2.0]), ENDS, 0 * ENDS, 0 * ENDS)
PAYLOAD = {"frame": "tool0", "mass": 1.5, "com": [0.02, -0.01, 0.08], "inertia": [3e-3] * 3}


@pytest.fixture(scope="module")
def gazebo():
    return GazeboRobot(ROBOT)


def planned(robot, cost):
    """The curve, and its cost."""
    best = plan(robot, *ENDS, duration=2, cost=cost, ignore=["collisions"])
    return Reference(best.times, *best.sample(best.times)[:3]), best.cost


def sent(curve):
    recorder, columns = Recorder(), (curve.positions, curve.velocities, curve.accelerations)
    recorder.trajectory(0.5, 0.4, curve.times, *columns, names=ROBOT.joint_names)
    return recorder


@pytest.mark.parametrize("cost", ["covariant", "acceleration"])
@pytest.mark.parametrize("with_reference", [True, False])
def test_the_gaps_of_a_quintic_and_of_our_plan(tmp_path, gazebo, cost, with_reference):
    ours, least = planned(ROBOT, cost)
    nodes, weights = np.polynomial.legendre.leggauss(30)
    spent = 0.0
    for q, v, a, weight in zip(*QUINTIC.state(nodes + 1), weights, strict=True):
        u = ROBOT.inverse_dynamics(q, v, a) - (cost == "acceleration") * ROBOT.gravity_torque(q)
        spent += weight * u @ np.linalg.solve(ROBOT.mass_matrix(q), u) / 2
    motions = []
    for name, curve in (("quintic", QUINTIC), ("ours", ours)):
        recorder, _ = in_gazebo(gazebo, ROBOT, curve, recorder=with_reference and sent(curve))
        with open_recording(recorder.write(tmp_path / name), UR5) as recording:
            motions += analyze(recording, cost).result["motions"]
    quintic, optimum = motions
    print(f"true {1 - least / spent:.4f}, {quintic['cost_gap']=:.4f}, {optimum['cost_gap']=:.4f}")
    assert quintic["cost_gap"] == pytest.approx(1 - least / spent, rel=0.02)
    assert optimum["recorded_cost"] == pytest.approx(optimum["optimal_cost"], rel=0.02)
    assert optimum["cost_gap"] < 0.02
    assert optimum["residual"] < quintic["residual"] / 10


def test_an_unknown_payload_is_recovered_and_lowers_the_feedback(tmp_path, capsys):
    loaded = GazeboRobot(ROBOT.with_payload(PAYLOAD))
    poses = ENDS[0] + np.random.default_rng(0).uniform(-0.8, 0.8, (4, 6))
    bag = in_gazebo(loaded, ROBOT, quintics(poses, 1.5, 0.1))[0].write(tmp_path / "bag")
    flags = "--urdf", UR5, "--payload", "tool0", "-o", tmp_path / "fitted.urdf", "--json"
    result = json.loads(command(capsys, "identify", bag, *flags)[1])
    payload = result["payload"]
    assert_allclose([entry["fitted"] for entry in result["parameters"][1:4]], payload["com"])
    assert payload["mass"] == pytest.approx(1.5, rel=0.02)
    assert_allclose(payload["com"], PAYLOAD["com"], atol=0.002)
    before, after = (
        in_gazebo(loaded, model, planned(model, "acceleration")[0])[1]
        for model in (ROBOT, Robot.from_urdf(tmp_path / "fitted.urdf"))
    )
    print(f"{payload['mass']=:.4f}, feedback {before:.3f} → {after:.3f}")
    assert after < before / 10


def test_replays(tmp_path, capsys, gazebo):
    bag = in_gazebo(gazebo, ROBOT, QUINTIC, recorder=sent(QUINTIC))[0].write(tmp_path / "bag")
    heavy, page = tmp_path / "heavy.urdf", tmp_path / "replay.html"
    heavy.write_text(UR5.read_text().replace('value="2.275"', 'value="3"'))

    def apart(urdf, *flags):
        result = json.loads(command(capsys, "replay", bag, "--urdf", urdf, "--json", *flags)[1])
        return max(result["motions"][0]["replay_max_error"])

    assert apart(UR5) < 1e-9
    assert apart(UR5, "--source", "reference") < 1e-4
    wrong = apart(heavy, "-o", page)
    assert wrong > 0.1
    assert apart(UR5, "--source", "effort") < wrong / 10  # it is stamped half a period late
    script = "return document.querySelector('#plots svg').textContent"
    labels, console = open_page(page.read_text("utf-8"), script)
    assert "Gazebo minus recording" in labels
    assert not console


def test_a_bag_with_nothing_to_replay_is_refused(tmp_path, capsys):
    t = np.arange(0, 2, 0.01)
    bag = Recorder().states(t, QUINTIC.at(t), names=ROBOT.joint_names).write(tmp_path / "bag")
    status, _, err = command(capsys, "replay", bag, "--urdf", UR5)
    assert status == 2
    assert "no torque commands, reference or effort" in err


def test_excite_gives_a_better_model_than_random_moves(tmp_path, monkeypatch):
    """benchmarks/excitation.py does the same for 20 s, and for several arms."""
    monkeypatch.setattr(excitation, "SECONDS", 8)
    model, random = (
        Robot.from_urdf(excitation.URDF, limits=excitation.LIMITS),
        np.random.default_rng(0),
    )
    motion = excite(model, excitation.START, duration=8, scene=[excitation.FLOOR])
    true, others = excitation.true_arm(random), excitation.random_moves(model, random)
    gazebo, errors = GazeboRobot(true), []
    for curve in (excitation.as_curve(motion), excitation.random_moves(model, random)):
        run = excitation.followed(gazebo, model, curve)
        fitted = excitation.fitted_model(model, run, random, tmp_path)
        errors.append(excitation.torque_error(fitted, true, others))
    print(f"{errors=}")
    assert errors[0] < errors[1]
    assert errors[0] < excitation.torque_error(model, true, others) / 10
