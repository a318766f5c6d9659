"""riem-planner plan with a scene, a page and sensitivities."""

import json
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from browser import colour_at, visit_text, wait_for_node
from matplotlib.figure import Figure
from robots import collision, two_link
from scenes import gantry, primitive, world

from riem_planner import Robot, plan
from riem_planner.cli.main import commands
from riem_planner.errors import PlannerError, Status
from riem_planner.pages.clearance import Clearances
from riem_planner.pages.plan import plan_page
from riem_planner.pages.plan_plots import _draw_clearance
from riem_planner.results.trajectory import Trajectory
from riem_planner.verification.collisions.check import clearances

MOVE = ["plan", "--urdf", "arm.urdf", "--start", "0,0", "--goal", "1,0", "--duration", "2"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Plans the straight arm past a ball, and gives the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    tip = collision('<sphere radius="0.05"/>', (0.4, 0, 0))
    (tmp_path / "arm.urdf").write_text(two_link(fore=tip).replace("two_link", "&lt;b&gt;arm"))
    ball = primitive("</script><i>", "sphere", [0.1], (1.2, 0, 0))
    (tmp_path / "cell.yaml").write_text(yaml.safe_dump([ball]))

    def in_process(*flags):
        with pytest.raises(SystemExit) as caught:
            commands.main([*MOVE, *flags])
        return caught.value.code, *capsys.readouterr()

    return in_process


def test_the_page_shows_the_plan_among_its_obstacles(run, tmp_path):
    status, output, _ = run("--scene", "cell.yaml", "--clearance", "0.06", "--html", "plan.html")
    page = (tmp_path / "plan.html").read_text()
    assert status == 0
    assert json.loads(output)["certificate"]["clearance"] == pytest.approx(0.05, abs=5e-3)
    assert "Clearance (mm)" in page
    assert not re.search(r"<[bi]>|(src|href)=\"http", page)
    assert "&lt;/script&gt;&lt;i&gt;" in page  # in the warning that the start is within 60 mm
    assert "<h1>Verified: 2.000 s, as asked</h1>" in page
    assert "Tool speed" not in page
    assert "Tilt" not in page


def test_offline_the_arm_is_drawn_and_moves_with_the_cursor_of_the_plots():
    arm = Robot.from_urdf(Path(__file__).parents[2] / "urdf" / "arm.urdf.xacro")
    start, goal = [-0.9, 0.9, 0.7, 0, 1.54, 0], [0.9, 0.9, 0.7, 0, 1.54, 0]
    trajectory = plan(
        arm,
        start,
        steps=[{"goal": goal, "wait": 0.5}, {"goal": {"frame": "tool", "by": [0, 0, 0.01]}}],
        tool_speed={"frame": "tool", "limit": 0.8},
        keep=[{"upright": {"frame": "tool", "axis": [0, 0, -1], "within": "5 deg"}}],
        cost="time",
    )
    text = plan_page(trajectory, trajectory.to_dict())

    def is_blue_at_the_elbow(q):
        wait_for_node(page.frames[1], "/robot/3")
        hub = [arm.frame_pose(q, "elbow").act(np.array([x, 0, 0])) for x in (-0.04, 0, 0.04)]
        colours = (colour_at(page.frames[1], point) for point in hub)
        return any(blue > red + 60 for red, _, blue in colours)

    with visit_text(text, width=1000, height=560, scale=0.5) as (page, complaints):
        assert "held back by the tool speed limit of 'tool'" in page.text_content("h1")
        titles = page.text_content("#plots")
        assert ["Tool speed (m/s)" in titles, "Tilt (°)" in titles] == [True, True]
        assert page.locator("#plots [id*=-limit-]").count() >= 5
        page.locator("iframe").scroll_into_view_if_needed()
        assert [is_blue_at_the_elbow(start), is_blue_at_the_elbow(goal)] == [True, False]

        axes, waiting = page.locator("#plots #axes_1 > g").first.bounding_box(), -0.25
        waiting += trajectory.steps[0].end_time
        x = axes["x"] + axes["width"] * waiting / trajectory.duration
        page.mouse.move(x, axes["y"] + 20)
        assert page.locator("#cursor").bounding_box()["x"] == pytest.approx(x, abs=4)
        clock, step = page.locator("#controls output").all_text_contents()
        assert (float(clock[:-2]), step) == (pytest.approx(waiting, abs=0.04), "step 1")
        page.wait_for_function("drawn === wanted")
        assert [is_blue_at_the_elbow(start), is_blue_at_the_elbow(goal)] == [False, True]
        assert complaints == []


def test_the_plotted_clearance_is_the_true_distance():
    scene = [primitive(name, "sphere", [0.1], (x, 0, 0)) for name, x in (("a", -1), ("b", 0.5))]
    near, x = world(gantry(), [0] * 3, [0] * 3, scene=scene), np.linspace(-0.8, 0.3, 12)
    found = clearances(near, np.outer(x, [1, 0, 0]), np.ones(2, bool))
    assert found == pytest.approx(np.minimum(x + 1, 0.5 - x) - 0.15)


def test_the_closest_pair_is_found_between_few_samples():
    scene = [primitive("ball", "sphere", [0.1], (0.035, 0.16, 0))]
    trajectory = plan(gantry(), [-0.8, 0, 0], [0.8, 0, 0], duration=4, cost="jerk", scene=scene)
    positions = trajectory.sample(np.linspace(0, 4, 4001)).positions
    least = np.linalg.norm(positions - (0.035, 0.16, 0), axis=1).min() - 0.15
    closest = Clearances(trajectory, np.linspace(0, 4, 4)).closest()
    assert closest.distance == pytest.approx(least, abs=2e-4)


@pytest.mark.parametrize(("gap", "labelled"), [(0.017, 20), (0.06, 50), (0.3, 100)])
def test_the_clearance_has_a_tick_where_its_scale_is_logarithmic(gap, labelled):
    axes, times = Figure().subplots(), np.arange(2.0)
    gaps = {"to obstacles": np.full(2, gap)}
    _draw_clearance(axes, SimpleNamespace(times=times, gaps=gaps, asked=0 * times))
    assert max(tick for tick in axes.get_yticks() if tick <= axes.get_ylim()[1]) == labelled


def test_a_page_says_when_collisions_are_ignored(run, tmp_path):
    assert run("--ignore", "collisions", "--html", "plan.html")[0] == 0
    assert "<h1>Planned with collisions ignored: " in (tmp_path / "plan.html").read_text()
    assert "not checked" in (tmp_path / "plan.html").read_text()


def test_a_refusal_replaces_an_older_page_and_bad_input_leaves_all_alone(run, tmp_path):
    (tmp_path / "plan.html").write_text("older")
    assert run("--duration", "-1", "--html", "plan.html")[0] == 2
    assert (tmp_path / "plan.html").read_text() == "older"
    status, output, _ = run("--duration", "0.01", "--html", "plan.html")
    assert (status, json.loads(output)["status"]) == (1, "duration_too_short")
    assert "<h1>No plan: duration too short</h1>" in (tmp_path / "plan.html").read_text()
    assert "also an input" in run("--scene", "cell.yaml", "--html", "cell.yaml")[2]
    assert "same place" in run("-o", "out", "--html", "./out")[2]
    assert {path.name for path in tmp_path.iterdir()} == {"arm.urdf", "cell.yaml", "plan.html"}


def test_a_scene_that_can_be_read_only_once_does_not_hide_a_refusal(run, tmp_path):
    reading, writing = os.pipe()
    os.write(writing, yaml.safe_dump([primitive("ball", "sphere", [0.1], (0.9, 0, 0))]).encode())
    os.close(writing)
    status, output, _ = run("--scene", f"/dev/fd/{reading}", "--html", "plan.html")
    os.close(reading)
    assert (status, json.loads(output)["status"]) == (1, "start_in_collision")
    assert "<h1>No plan: start in collision</h1>" in (tmp_path / "plan.html").read_text()


def test_sensitivities_reach_the_plan_the_terminal_and_the_page(run, tmp_path):
    _, output, errors = run("--cost", "acceleration", "--sensitivities", "--html", "plan.html")
    plan, page = json.loads(output), (tmp_path / "plan.html").read_text()
    (by_time,) = (item for item in plan["sensitivities"] if item["parameter"] == "duration")
    assert by_time["derivative"] == pytest.approx(-3 * plan["cost"] / 2, rel=1e-3)  # J ∝ T⁻³
    assert f"<td>{by_time['derivative']:.4g}</td>" in page
    assert plan["advice"][0].startswith("10% more time saves 30")
    assert all(line in errors and page.count(line) == 1 for line in plan["advice"])
    assert re.search(r"<details>\s*<summary>Sensitivities", page)  # folded away
    assert "sensitivities" not in json.loads(run()[1])


def test_sensitivities_that_fail_cost_a_warning_and_not_the_plan(run, monkeypatch):
    def fail(_):
        raise PlannerError("too rough", Status.NOT_CONVERGED)

    monkeypatch.setattr(Trajectory, "sensitivities", fail)
    status, output, errors = run("--sensitivities")
    assert (status, json.loads(output)["status"]) == (0, "ok")
    assert "warning: there are no sensitivities: too rough" in errors


@pytest.mark.parametrize(
    ("duration", "status", "code"), [(2, "ok", 2), (0.01, "duration_too_short", 1)]
)
def test_a_page_that_fails_costs_neither_the_plan_nor_the_refusal(
    run, tmp_path, duration, status, code
):
    ended, _, errors = run("--duration", str(duration), "-o", "plan.json", "--html", "/dev/full")
    assert (ended, json.loads((tmp_path / "plan.json").read_text())["status"]) == (code, status)
    assert "cannot write /dev/full: No space left" in errors
    assert ("the plan is written, but not its page" in errors) == (status == "ok")


def test_a_page_that_cannot_be_made_is_refused_before_planning(run, tmp_path, monkeypatch):
    monkeypatch.setattr("riem_planner.planner.plan", lambda *_, **__: pytest.fail("it plans"))
    assert "cannot write no/plan.html" in run("-o", "plan.json", "--html", "no/plan.html")[2]
    monkeypatch.delattr("riem_planner.pages.plan")
    for name in ("plan", "scenery.embedding", "scenery.stage"):
        monkeypatch.delitem(sys.modules, f"riem_planner.pages.{name}")
    monkeypatch.setitem(sys.modules, "viser", None)
    status, _, errors = run("-o", "plan.json", "--html", "plan.html")
    assert (status, "--html needs the Python package viser" in errors) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"arm.urdf", "cell.yaml"}
