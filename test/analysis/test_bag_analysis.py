"""The figures of a motion, against closed forms; and the command and its page."""

import csv
import json

import numpy as np
import pytest
from browser import open_page
from numpy.testing import assert_allclose
from recordings import JOINTS, Recorder, command, performed, quintics
from refusals import warned
from robots import cartesian, two_link

from riem_planner import Robot
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.estimation import RateFilter
from riem_planner.analysis.motions.study import analyze
from riem_planner.analysis.motions.summary import verdict
from riem_planner.pages.report import report_html

ARM = two_link()
ROBOT = Robot.from_urdf(ARM)
POSES = [[0, 0], [1, -0.5], [0.2, 1], [0.25, 1]]
MOVES = quintics(POSES, 1.5, 0.5)


@pytest.fixture
def studied(tmp_path):
    def run(recorder, urdf=ARM, most=0, **options):
        bag = recorder.write(tmp_path / str(len(list(tmp_path.iterdir()))))
        with open_recording(bag, urdf) as recording:
            return analyze(recording, most=most, **options)

    return run


def column(study, key):
    return np.array([motion[key] for motion in study.result["motions"]], float)


def test_rates_despite_noise_jitter_lost_samples_a_gap_and_wrapping(tmp_path):
    random = np.random.default_rng(0)
    t = np.arange(5000) / 500 + random.uniform(0, 0.0015, 5000)
    t = t[(random.random(5000) > 0.1) & (abs(t - 5) > 0.2)]
    q = np.c_[4 * t + np.sin(3 * t), np.cos(5 * t)] + 1e-4 * random.normal(size=(len(t), 2))
    bag = Recorder().states(t, (q + np.pi) % (2 * np.pi) - np.pi).write(tmp_path / "bag")
    with open_recording(bag, two_link(shoulder={"kind": "continuous"})) as recording:
        assert warned(recording.warnings, "shoulder", "unwrapped")
        assert warned(recording.warnings, "1 gap")
        assert_allclose(recording.stretches, [(0, 4.8), (5.2, 10)], atol=0.01)
        estimate = RateFilter(recording)(5.5, 9.5)
    s = estimate.times + t[0]
    assert_allclose(estimate.positions, np.c_[4 * s + np.sin(3 * s), np.cos(5 * s)], atol=2e-4)
    assert_allclose(
        estimate.velocities, np.c_[4 + 3 * np.cos(3 * s), -5 * np.sin(5 * s)], atol=0.02
    )
    error = estimate.accelerations + np.c_[9 * np.sin(3 * s), 25 * np.cos(5 * s)]
    assert np.sqrt(np.mean(error**2)) < 0.02 * 25


def test_a_wrapped_angle_is_put_into_its_range(studied):
    t = np.arange(0, 2.4, 0.01)
    recorder = Recorder().states(t, MOVES.at(t) + np.array([4 - 2 * np.pi, 0]))
    study = studied(recorder, two_link(shoulder={"lower": 1, "upper": 5.5}))
    assert_allclose(column(study, "end_position"), [[5, -0.5]], atol=1e-4)
    assert warned(study.result["warnings"], "shoulder", "unwrapped")


def test_an_open_gripper_with_a_slow_publisher_changes_nothing(studied):
    curve, t = quintics([[0], [1]], 0.5, 0.5), np.arange(0, 1.5, 0.002)
    recorder = Recorder().states(t, curve.at(t), names="x")
    recorder.states(t[::40], np.full((19, 1), 3.0), names="y")
    study = studied(recorder, cartesian((3.0, 0.1), velocity=5.0))
    assert_allclose(column(study, "duration"), [0.5], atol=0.003)
    assert_allclose(column(study, "velocity_margin"), [[5 - 3.75, 5]], atol=1e-4)
    assert_allclose(column(study, "position_margin"), [[2, 0]], atol=1e-4)
    assert ("Nearest limit", "75%", "velocity of x", "good") in verdict(study)[1]


@pytest.mark.parametrize("noise", [0, 1e-5])
def test_motions_are_found(studied, noise):
    study = studied(performed(ROBOT, MOVES, noise=noise))
    assert_allclose(column(study, "start"), [0.5, 2.5, 4.5], atol=0.03 if noise else 0.003)
    assert_allclose(column(study, "duration"), 1.5, atol=0.05 if noise else 0.003)
    assert_allclose(column(study, "end_position"), POSES[1:], atol=1e-4)


def test_a_slides_quintic_against_closed_forms(studied):
    """3 kg go 1 m in 2 s. The optimum is the cubic, and the fastest motion is bang-bang."""
    urdf = cartesian((3.0,), effort=12.0, velocity=5.0)
    study = studied(performed(Robot.from_urdf(urdf), quintics([[0], [1]], 2, 0.5)), urdf, 1)
    expected = {
        "position_margin": [2],
        "velocity_margin": [5 - 15 / 16],
        "effort_margin": [12 - 3 * 10 / np.sqrt(3) / 4],
        "rms_effort": [3 * np.sqrt(120 / 7) / 4],
        "energy": 3 * (15 / 16) ** 2 / 2,
        "recorded_cost": 3 * 120 / 7 / 8 / 2,
        "measured_cost": 3 * 120 / 7 / 8 / 2,
        "optimal_cost": 3 * 12 / 8 / 2,
        "cost_gap": 0.3,
        "shortest_duration": 1.0,
        "time_gap": 0.5,
    }
    for key, value in expected.items():
        assert study.result["motions"][0][key] == pytest.approx(value, rel=0.01), key
    assert (
        verdict(study)[0]
        == "30% of the effort could be saved in the same time, if nothing is in the way"
    )


def test_the_residual_points_at_a_flaw_and_its_square_is_the_saving(studied):
    urdf, t = cartesian((3.0, 2.0)), np.arange(0, 3, 0.004)
    s = np.clip((t - 0.5) / 2, 0, 1)
    q = np.outer(3 * s**2 - 2 * s**3, [1, 1])
    q[:, 1] += 0.005 * np.maximum(1 - ((s - 0.7) / 0.1) ** 2, 0) ** 4
    (motion,) = studied(Recorder().states(t, q, names="xy"), urdf, 1).result["motions"]
    assert (motion["residual_joint"], motion["residual_time"]) == (
        "y",
        pytest.approx(1.9, abs=0.02),
    )
    assert motion["residual"] ** 2 == pytest.approx(motion["cost_gap"], rel=0.1)


@pytest.mark.parametrize("kind", ["stamped", "unstamped", "jazzy", "humble"])
def test_tracking_error_against_each_kind_of_reference(studied, kind):
    humble = Recorder(("desired", "actual", "error"))
    recorder, t = humble if kind == "humble" else Recorder(), np.arange(0, MOVES.end, 0.004)
    actual = MOVES.at(t) + np.array([0.002, -0.003])
    if kind != "humble":  # whose controller_state has to do for the joint states too
        recorder.states(t, actual)
    if kind in ("jazzy", "humble"):
        for row in zip(t, MOVES.at(t), actual, strict=True):
            recorder.controller_state(*row)
    else:
        for start, goal in zip([0.5, 2.5, 4.5], POSES[1:], strict=True):
            ends, still = np.array([MOVES.at(start), goal])[:, ::-1], np.zeros((2, 2))
            when = (start, start - 0.2) if kind == "stamped" else (None, start)
            recorder.trajectory(*when, [0, 1.5], ends, still, still, names=JOINTS[::-1])
    recorder.trajectory(None, 1.0, [0, 1], [[2, 2], [3, 3]], topic="/a/planned_trajectory")
    study = studied(recorder)
    assert_allclose(column(study, "start"), [0.5, 2.5, 4.5], atol=0.005)
    assert_allclose(column(study, "rms_tracking_error"), [[0.002, 0.003]] * 3, rtol=1e-3)


def test_a_lone_point_is_reached_in_a_line_until_it_is_replaced(studied):
    t = np.arange(0, 4, 0.004)
    recorder = Recorder().states(t, np.outer(np.interp(t, [1, 2, 3], [0, 0.5, 0]), [1, 2]))
    recorder.trajectory(None, 1.0, [2.0], [[1, 2]])
    recorder.trajectory(None, 2.0, [1.0], [[0, 0]])
    study = studied(recorder)
    assert_allclose(column(study, "duration"), [2])
    assert column(study, "max_tracking_error").max() < 1e-6


def test_a_trajectorys_standing_ends_are_no_part_of_its_motion(studied):
    curve, recorder = quintics(POSES[:2], 1.5, 0.5), Recorder()
    recorder.trajectory(0, 0, curve.times, curve.positions, curve.velocities, curve.accelerations)
    (motion,) = studied(performed(ROBOT, curve, recorder=recorder)).result["motions"]
    assert (motion["start"], motion["duration"]) == pytest.approx((0.5, 1.5), abs=1e-9)


@pytest.mark.parametrize("effort", [(), (0, 0), (np.nan, np.nan)])
def test_missing_effort_is_not_measured(studied, effort):
    t = np.arange(0, 2.4, 0.01)
    study = studied(Recorder().states(t, MOVES.at(t), u=effort))
    (motion,) = study.result["motions"]
    assert motion["rms_effort"] == motion["effort_margin"] == [None, None]
    assert motion["energy"] is None
    assert motion["model_energy"] > 1
    assert [joint["status"] for joint in study.result["effort"]] == ["not measured"] * 2


def test_current_and_a_wrong_sign_are_flagged_and_cured(studied):
    recorder = performed(ROBOT, MOVES, gain=np.array([1 / 12, -1]))
    flagged = studied(recorder).result
    assert [joint["status"] for joint in flagged["effort"]] == ["not torque", "wrong sign"]
    assert warned(flagged["warnings"], "current", "shoulder=12")
    for constants in ("fit", {"shoulder": 12, "elbow": -1}):
        cured = studied(recorder, torque_constants=constants)
        assert not cured.result["warnings"]
        assert column(cured, "rms_model_error").max() < 0.01


def test_an_exceeded_limit_leads_the_verdict(studied):
    study = studied(performed(ROBOT, quintics(POSES[:2], 0.5, 0.5)))
    assert column(study, "velocity_margin")[0, 0] == pytest.approx(3 - 3.75, abs=1e-3)
    assert verdict(study)[0].startswith("a limit is exceeded")


@pytest.mark.parametrize(("pace", "jitter"), [(1, 0), (1, 1e-4), (1.1, 1e-4)])
def test_a_trapezoid_at_the_limits_is_within_them_and_has_an_optimum(tmp_path, pace, jitter):
    """x needs all of its 2 m/s² and 1 m/s. y could take the cubic, which costs 12 / T³."""
    limits = tmp_path / "limits.yaml"
    limits.write_text("joint_limits: {x: {has_acceleration_limits: true, max_acceleration: 2}}")
    t = np.arange(0, 2.5, 0.001)
    ramps = np.maximum(pace * (t[:, None] - 0.5) - [0, 0.5, 1, 1.5], 0) ** 2
    q = np.outer(ramps @ [1, -1, -1, 1], [1, 0.5])
    t += jitter * np.random.default_rng(0).normal(size=len(t))
    bag = Recorder().states(t, q.round(6), names="xy").write(tmp_path / "bag")
    urdf = cartesian((1e-3, 2.0), velocity=1.0)
    with open_recording(bag, urdf, {"limits": limits}) as recording:
        study = analyze(recording)
    assert verdict(study)[0].startswith("a limit is exceeded") == (pace > 1)
    assert warned(study.result["warnings"], "faster than its limits") == (pace > 1)
    cubic, trapezoid = 12 / 1.5**3, 4
    x = cubic if pace > 1 else trapezoid
    gap = 1 - (x + cubic / 4) / (trapezoid + trapezoid / 4)
    assert column(study, "cost_gap") == pytest.approx([gap], abs=0.01)


@pytest.mark.parametrize("count", [1, 3, 500])
def test_an_arm_at_rest(studied, count):
    noise = 1e-4 * np.random.default_rng(0).normal(size=(count, 2))
    study = studied(Recorder().states(np.arange(count) / 100, noise), most=1)
    assert (study.result["samples"], study.result["motions"]) == (count, [])
    assert "does not move" in report_html(study)


HOSTILE = ['=1+1,"</script><img src=x onerror=alert(1)>', "_$a^$ {{ 7 * 7 }}"]
POINT_AT_A_PLOT = """
const chooser = document.querySelector("select"), plots = document.querySelector("#plots");
chooser.value = 2;
chooser.dispatchEvent(new Event("change"));
const axes = plots.querySelector("[id=axes_1] > [id^=patch] path").getBoundingClientRect();
const clientX = axes.left + axes.width / 2;
plots.dispatchEvent(new PointerEvent("pointermove", { clientX }));
const all = (selector) => [...document.querySelectorAll(selector)];
return {
  title: document.querySelector("h1").textContent,
  time: parseFloat(document.querySelector("output").value),
  curves: all("#plots [id^=axes_]").map((plot) =>
    [...plot.querySelectorAll(":scope > [id^=line2d] > path")]
      .filter((line) => line.getBoundingClientRect().width > axes.width / 2).length),
  cursors: all(".cursor").map((line) => line.getBoundingClientRect().left - clientX),
  ink: pen.getImageData(0, 0, canvas.width, canvas.height).data.filter(Boolean).length,
  labels: all("#plots text").map((label) => label.textContent),
  foreign: all("img").length + performance.getEntriesByType("resource").length,
};
"""


def test_the_command_and_its_page_in_chromium(tmp_path, capsys):
    urdf = ARM.replace('"two_link"', '"&lt;img src=x&gt;"')
    for name, hostile in zip(JOINTS, HOSTILE, strict=True):
        urdf = urdf.replace(name, hostile.replace('"', "&quot;").replace("<", "&lt;"))
    bag = performed(Robot.from_urdf(urdf), MOVES).describe(urdf).write(tmp_path / "bag")
    page, table = tmp_path / "report.html", tmp_path / "motions.csv"
    status, out, _ = command(capsys, "analyze", bag, "--json", "-o", page, "--csv", table)
    result = json.loads(out)
    assert (status, result["samples"], result["warnings"]) == (0, 1625, [])

    heading, *rows = csv.reader(table.read_text().splitlines())
    assert not [c for c in (*heading, *rows[0]) if c.startswith(("=", "_"))]
    peaks = [float(row[heading.index(f"peak_effort {HOSTILE[0]}")]) for row in rows]
    assert peaks == [motion["peak_effort"][0] for motion in result["motions"]]

    seen, console = open_page(page.read_text(encoding="utf-8"), POINT_AT_A_PLOT)
    assert (console, seen["foreign"]) == ([], 0)
    assert seen["title"] == f"<img src=x>: {result['verdict']}"
    assert len(seen["curves"]) == 6
    assert min(seen["curves"]) >= 2
    assert seen["ink"] > 1000
    assert seen["time"] == pytest.approx(5.25, abs=0.02)
    assert_allclose(seen["cursors"][::2], [0, 0, 0], atol=3)
    assert set(HOSTILE) <= set(seen["labels"])


def test_the_browser_shows_console_errors():
    assert "missing is not defined" in open_page("<script>missing()</script>")[1][0]


def test_bad_flags_write_nothing(tmp_path, capsys):
    bag = performed(ROBOT, MOVES, rate=50).describe(ARM).write(tmp_path / "bag")
    page = tmp_path / "page.html"
    for flags, words in [
        (["-o", bag / "report.html"], "inside the bag"),
        (["-o", page, "--csv", page], "two outputs"),
        (["-o", page, "--cost", "torqe"], "'torque'"),
        (["-o", page, "--smoothing", "-1"], "--smoothing"),
        (["-o", page, "--torque-constants", "elbo=2"], "'elbow'"),
        (["-o", page, "--torque-constants", "0"], "not be 0"),
    ]:
        status, out, err = command(capsys, "analyze", bag, *flags)
        assert (status, out) == (2, "")
        assert words in err
    assert {path.name for path in tmp_path.rglob("*")} == {"bag", "bag.mcap", "metadata.yaml"}
