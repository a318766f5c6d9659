"""A gap to optimal compares motions that do the same job, and no headline rests on a doubt."""

import json

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from recordings import Recorder, command, performed, quintics
from refusals import refused, warned
from robots import cartesian, two_link

from riem_planner import Robot, plan
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.study import analyze
from riem_planner.analysis.motions.summary import verdict
from riem_planner.control.reference import Reference

ARM = two_link()
TOUR = np.array([[0, 0], [1, 0.5], [-0.5, 1], [0.8, -0.6], [0.05, 0]])
GANTRY = cartesian((1.0, 1.0), velocity=5.0, effort=50.0)
SIX = "package://riem_planner/urdf/arm.urdf.xacro"


@pytest.fixture
def studied(tmp_path):
    def run(recorder, urdf, *arguments, **options):
        bag = recorder.write(tmp_path / str(len(list(tmp_path.iterdir()))))
        with open_recording(bag, urdf) as recording:
            return analyze(recording, *arguments, **options)

    return run


def without_a_dwell(poses, seconds=1.25):
    times = np.r_[0, 0.5 + seconds * np.arange(len(poses)), 1 + seconds * (len(poses) - 1)]
    rows = np.array([poses[0], *poses, poses[-1]], float)
    return Reference(times, rows, 0 * rows, 0 * rows)


def as_recorded(robot, trajectory):
    curve = Reference(trajectory.times, *trajectory.sample(trajectory.times)[:3])
    t = np.arange(-0.5, curve.end + 0.5, 0.004)
    return Recorder().states(t + 0.5, curve.at(t), names=robot.joint_names)


@pytest.mark.parametrize("kind", ["exact", "noisy", "commanded"])
def test_a_tour_without_a_dwell_is_a_motion_for_each_stop(studied, kind):
    curve, recorder = without_a_dwell(TOUR), Recorder()
    if kind == "commanded":
        recorder.trajectory(
            0, 0, curve.times, curve.positions, curve.velocities, 0 * curve.positions
        )
    noise = 1e-4 * (kind != "exact")
    performed(Robot.from_urdf(ARM), curve, 100, noise, recorder=recorder)
    motions = studied(recorder, ARM, most=0).result["motions"]
    assert_allclose([motion["end_position"] for motion in motions], TOUR[1:], atol=2e-3)
    assert_allclose([m["duration"] for m in motions], 1.25, atol=0.08 if kind == "noisy" else 0.02)


def test_trapezoids_in_one_direction_are_cut_where_they_touch_rest(studied):
    t = np.arange(0, 4, 0.004)
    ramps = np.maximum(t[:, None] - 0.5 - [0, 0.4, 1, 1.4, 1.4, 1.8, 2.4, 2.8], 0) ** 2
    q = np.outer(ramps @ ([1, -1, -1, 1] * 2), [1, 0.5])
    motions = studied(Recorder().states(t, q, names="xy"), GANTRY, most=0).result["motions"]
    assert_allclose([motion["duration"] for motion in motions], [1.4, 1.4], atol=0.01)


def test_a_blended_tour_keeps_its_turning_points_and_a_path_its_retiming(studied):
    """Once round a circle of 1 m, by a gantry that may accelerate by 2 m/s² along each axis."""
    urdf, t = cartesian((1e-3, 1.0), velocity=50.0, effort=2.0), np.arange(0, 15, 0.01)
    angle = quintics([[0], [2 * np.pi]], 14, 0.5).at(t)[:, 0]
    study = studied(Recorder().states(t, np.c_[np.cos(angle), np.sin(angle)], names="xy"), urdf)
    (motion,) = study.result["motions"]
    assert motion["turning_points"] == 3
    # y has to go 1 m, 2 m and 1 m from rest to rest, which takes 2 √(way / 2) each.
    assert motion["shortest_duration"] == pytest.approx(2 * np.sqrt(2) + 2, rel=0.02)
    assert motion["shortest_duration"] < motion["retimed_duration"] < 2 * np.pi / np.sqrt(2) + 1.5
    assert motion["retiming_gap"] == pytest.approx(1 - motion["retimed_duration"] / 14, abs=0.01)


def test_retiming_a_line_against_the_closed_form(studied):
    urdf = cartesian((3.0,), effort=12.0, velocity=1.0)
    recorder = performed(Robot.from_urdf(urdf), quintics([[0], [1]], 2.5, 0.5), noise=2e-5)
    for request, seconds in [({}, 1 + 1 / 4), ({"velocity_scaling": 0.8}, 1 / 0.8 + 0.8 / 4)]:
        study = studied(recorder, urdf, request=request)
        assert study.result["motions"][0]["retimed_duration"] == pytest.approx(seconds, rel=0.01)
    assert verdict(study)[1][2].label == "By retiming alone"


def test_an_optimum_among_obstacles_has_no_gap_once_its_request_is_given(tmp_path, capsys):
    post = {"type": "box", "dimensions": [0.3, 0.05, 0.6]}
    cell = [{"id": "post", "primitives": [post], "primitive_poses": [{"position": [0.5, 0, 0.1]}]}]
    (tmp_path / "cell.yaml").write_text(yaml.dump(cell))
    keys = {
        "start": [-50, 25, 80, 0, 75, 0],
        "goal": [50, 25, 80, 0, 75, 0],
        "units": "degrees",
        "duration": 2,
        "cost": "acceleration",
        "clearance": 0.03,
        "payload": {"frame": "tool", "mass": 2},
        "keep": [{"upright": {"frame": "tool", "axis": [0, 0, -1], "within": 5}}],
    }
    (request := tmp_path / "move.yaml").write_text(
        yaml.dump(keys | {"urdf": SIX, "scene": "cell.yaml"})
    )
    robot = Robot.from_urdf(SIX)
    best = plan(robot, scene=cell, **keys)
    bag = as_recorded(robot, best).write(tmp_path / "bag")

    blind, informed = (
        json.loads(command(capsys, "analyze", bag, "--json", *flags)[1])
        for flags in (["--urdf", SIX, "--cost", "acceleration"], ["--request", request])
    )
    assert blind["motions"][0]["cost_gap"] > 0.1
    assert blind["verdict"].endswith("if nothing is in the way")
    assert informed["motions"][0]["optimal_cost"] == pytest.approx(best.cost, rel=0.02)
    assert informed["verdict"] == "within 2% of the least effort found"
    assert informed["conditions"] == ["clearance", "keep", "payload", "scene"]
    for flags, words in [
        (["-o", tmp_path / "cell.yaml"], "also an input"),
        (["--set", "keap=[]"], "'keep'"),
        (["--set", "steps=[{goal: free}]"], "without 'steps'"),
    ]:
        status, _, err = command(capsys, "analyze", bag, "--request", request, *flags)
        assert (status, words in err) == (2, True)


def test_a_requests_moveit_configuration_gives_the_robot(tmp_path, capsys):
    (config := tmp_path / "arm_moveit_config" / "config").mkdir(parents=True)
    (config / "arm.urdf").write_text(ARM)
    (config / "arm.srdf").write_text('<robot name="arm"/>')
    (request := tmp_path / "move.yaml").write_text("moveit_config: arm_moveit_config")
    bag = performed(Robot.from_urdf(ARM), quintics(TOUR[:2], 2, 0.5)).write(tmp_path / "bag")
    status, out, _ = command(capsys, "analyze", bag, "--request", request, "--motions", 0)
    assert (status, "1 motion" in out) == (0, True)


def test_a_local_minimum_is_not_called_the_least_effort(studied):
    urdf = "package://riem_planner/urdf/double_pendulum.urdf"
    robot, keys = Robot.from_urdf(urdf), {"duration": 3, "cost": "covariant"}
    poor = as_recorded(robot, plan(robot, [0, 0], [np.pi, 0], **keys))
    assert studied(poor, urdf).result["motions"][0]["cost_gap"] > 0.1
    best = as_recorded(robot, plan(robot, [0, 0], [np.pi, 0], starts=8, **keys))
    assert verdict(studied(best, urdf))[0].startswith("within 2%")


def test_the_top_of_a_passive_joints_swing_is_no_stop(tmp_path):
    urdf = "package://riem_planner/urdf/double_pendulum.urdf"
    tour = without_a_dwell([[0, 0], [-0.6, 0], [1, -1], [np.pi, 0]])  # the third one hangs
    bag = performed(Robot.from_urdf(urdf), tour).write(tmp_path / "bag")
    with open_recording(bag, urdf, {"passive": ["elbow"]}) as recording:
        motions = analyze(recording, most=0).result["motions"]
    assert_allclose([m["end_position"] for m in motions], [[1, -1], [np.pi, 0]], atol=2e-3)


def test_a_plan_that_is_worse_than_the_recording_gives_no_headline(studied):
    """Here that is because the recording does not keep to the constraint."""
    recorder = performed(Robot.from_urdf(GANTRY), quintics([[-1, 0], [1, 0]], 2, 0.5))
    way = {"type": "joints", "through": [[0, 1]], "tolerance": {"joints": 0.1}}
    study = studied(recorder, GANTRY, "acceleration", {"path": way})
    assert study.result["motions"][0]["cost_gap"] is None
    assert warned(study.result["warnings"], "poor local minimum", "does not keep to path")
    assert "not compared" in verdict(study)[0]
    with refused("velocity_scaling"):
        studied(recorder, GANTRY, request={"velocity_scaling": 2})


def test_a_scene_that_is_ignored_or_empty_does_not_vouch_for_a_saving(studied):
    recorder = performed(Robot.from_urdf(GANTRY), quintics([[-1, 0], [1, 0]], 2, 0.5))
    ball = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]}
    ball["primitive_poses"] = [{"position": [0, 3, 0]}]
    for request in ({"scene": [ball], "ignore": "collisions"}, {"scene": []}):
        study = studied(recorder, GANTRY, "acceleration", request | {"starts": 1})
        assert verdict(study)[0].endswith("if nothing is in the way")
        assert study.result["conditions"] == []


def test_a_line_keeps_the_frame_of_the_goal_that_the_recording_replaces(studied):
    robot = Robot.from_urdf(GANTRY)
    recorder = performed(robot, quintics([[-1, 0], [1, 0]], 2, 0.5))
    goal = {"frame": list(robot.description.links)[-1], "position": [1, 0, 0]}
    study = studied(recorder, GANTRY, "acceleration", {"goal": goal, "path": "line", "starts": 1})
    # A cubic has 12 / (120 / 7) of a quintic's squared acceleration.
    assert study.result["motions"][0]["cost_gap"] == pytest.approx(0.3, abs=0.02)


def turntable(gain, rubbing=0.3):
    """A yaw joint that carries little but friction, and a pitch joint that carries a weight."""
    urdf = two_link(shoulder={"axis": (0, 0, 1), "effort": 4})
    curve, t = quintics([[0, 0.1], [0.3, 1.1]], 4, 0.75), np.arange(0, 5.5, 0.02)
    q, v, a = curve.state(t)
    noise = np.random.default_rng(0).normal(0, 0.3, len(t))
    effort = Robot.from_urdf(urdf).inverse_dynamics(q, v, a)
    effort[:, 0] += rubbing * np.sign(v[:, 0]) + noise
    return Recorder().states(t, q, v, gain * effort), urdf


def test_effort_of_unknown_units_breaks_no_limit(studied):
    study = studied(*turntable(280), "acceleration")
    (motion,) = study.result["motions"]
    assert [joint["status"] for joint in study.result["effort"]] == ["unknown units", "not torque"]
    assert motion["effort_margin"] == motion["rms_model_error"] == [None, None]
    assert motion["energy"] is motion["measured_cost"] is None
    assert "exceeded" not in verdict(study)[0]
    assert verdict(study)[0].endswith("not known to be torque")
    fitted = studied(*turntable(280), most=0, torque_constants="fit").result
    assert [joint["status"] for joint in fitted["effort"]] == ["unknown units", "torque"]


def test_an_overload_that_cannot_be_judged_is_a_warning_until_its_unit_is_given(studied):
    doubtful = studied(*turntable(1, rubbing=6), most=0)
    assert "exceeded" not in verdict(doubtful)[0]
    assert warned(doubtful.result["warnings"], "shoulder", "times the limit")
    stated = studied(*turntable(1, rubbing=6), most=0, torque_constants="1")
    assert verdict(stated)[0].startswith("a limit is exceeded")


def test_identify_leaves_out_a_joint_whose_constant_cannot_be_found(tmp_path, capsys):
    recorder, urdf = turntable(280)
    bag = recorder.describe(urdf).write(tmp_path / "bag")
    flags = "--torque-constants", "fit", "--fit", "friction", "--json"
    result = json.loads(command(capsys, "identify", bag, *flags)[1])
    assert result["torque_constants"] == [None, pytest.approx(1 / 280, rel=0.03)]
    assert {entry["of"] for entry in result["parameters"]} == {"elbow"}
    assert warned(result["warnings"], "shoulder", "left out")
