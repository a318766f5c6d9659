"""riem-planner view, as a user drives it: in a browser, with the mouse."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml
from browser import colour_at, on_screen, visit, wait_for_node
from click.testing import CliRunner
from playwright.sync_api import TimeoutError

import bootstrap.commands
from riem_planner import Robot
from riem_planner.cli.main import commands
from riem_planner.pages.scenery.stage import open_server

ARM = Path(__file__).parents[2] / "urdf" / "arm.urdf.xacro"
NAME = "<img src=x>**post**"
START, GOAL = [-0.8, 0.3, 1.4, 0, 1.44, 0], [0.45, 0.25, 0.25]
REQUEST = f"""\
# To the tray.
urdf: {ARM}
start: {START}
goal: {{frame: tool, position: {GOAL}, rpy: [0, 180 deg, 0]}}  # above it
scene:
- {{id: "{NAME}", color: [0, 1, 0], primitives: [{{type: sphere, dimensions: [0.05]}}], pose: {{position: [0.7, 0, 0.1]}}}}
"""  # noqa: E501


@pytest.fixture
def viewer(tmp_path):
    (tmp_path / "cell.yaml").write_text(REQUEST)
    command = [sys.executable, "-m", "riem_planner.cli", "view", "cell.yaml", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--no-browser"], cwd=tmp_path, **pipes) as process:
        yield process
        process.kill()


def verdict(page, pattern, but=""):
    """Wait for a settled verdict that matches a pattern, and is not the one before."""
    page.wait_for_function(
        """([pattern, but]) => { const text = document.querySelector("#verdict")?.textContent;
            return text && text !== but && RegExp(pattern).test(text)
                && !/Planning/.test(text) }""",
        arg=[pattern, but],
        polling=100,
    )
    return page.text_content("#verdict")


def go_to(page, time, tool):
    """Type a time, and wait until the tool is drawn at a position.

    Frames that were sent before the pause may still overwrite the box, so it is typed in again.
    """
    arrived = """(at) => { const place = __viserMutable.nodeRefFromName["/frames/0"]?.position;
        return place?.distanceTo(place.clone().set(...at)) < 1e-4 }"""
    for attempt in range(12):
        page.locator("input[inputmode=decimal]").first.fill(str(time + 0.001 * (attempt % 2)))
        with suppress(TimeoutError):
            return page.wait_for_function(arrived, arg=list(map(float, tool)), timeout=8000)
    pytest.fail(f"the tool is not at {tool} at {time} s")


def type_position(page, position):
    boxes = page.locator("input[inputmode=decimal]").all()[-3:]
    for box, value in zip(boxes, position, strict=True):
        box.fill(str(value))


def test_dragging_the_goal_gives_a_new_motion_and_a_request_that_plans_the_same(viewer, tmp_path):
    address, arm = viewer.stdout.readline().strip(), Robot.from_urdf(ARM)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", address), viewer.stderr.read()
    with visit(address, 900, 640, scale=0.5) as (page, complaints):
        first = verdict(page, "^Verified")
        assert NAME in first  # as text, in the closest pair
        assert not page.locator("#verdict img, #verdict strong").count()
        page.get_by_label("Play").uncheck()
        go_to(page, 0, arm.frame_pose(START, "tool").translation)
        wait_for_node(page, "/gizmo")
        elbow = arm.frame_pose(START, "elbow").act(np.array([0, 0, -0.04]))
        red, _, blue = colour_at(page, elbow)
        assert blue > red + 60  # the URDF's blue hub
        red, green, _ = colour_at(page, [0.7, 0, 0.13])
        assert green > red + 60

        page.mouse.move(*on_screen(page, np.add(GOAL, [0, 0, 0.12])))  # the arrow that points up
        page.mouse.down()
        page.mouse.move(*on_screen(page, np.add(GOAL, [0, 0, 0.27])), steps=2)
        page.mouse.up()
        second = verdict(page, "^Verified", but=first)
        page.get_by_role("button", name="Save the request").click()
        page.get_by_text("Saved as").wait_for()
        saved = (tmp_path / "cell.edited.yaml").read_text()
        goal = yaml.safe_load(saved)["goal"]["position"]
        assert goal == pytest.approx([0.45, 0.25, 0.4], abs=0.01)
        go_to(page, 9, goal)  # the new motion ends there

        page.mouse.click(*on_screen(page, [0.7, 0, 0.13]))  # takes hold of the obstacle
        page.wait_for_function("[...document.querySelectorAll('input')].some(i => i.value == 0.7)")
        type_position(page, goal)
        assert f"'gripper' and '{NAME}' collide" in verdict(page, "^No plan: goal in collision")
        for _ in goal:
            page.get_by_role("button", name="Undo").click()
        page.get_by_text("not yet saved").wait_for(state="detached")
        assert verdict(page, "^Verified") == second
        page.locator("input[inputmode=decimal]").last.fill("0.11")
        page.get_by_text("not yet saved").wait_for()
        assert complaints == []

    viewer.send_signal(signal.SIGINT)
    output, errors = viewer.communicate(timeout=30)
    assert (viewer.returncode, output) == (0, "")
    assert "the last edits were not saved" in errors
    assert "Traceback" not in errors
    assert (tmp_path / "cell.yaml").read_text() == REQUEST
    assert ["# To the tray." in saved, "# above it" in saved] == [True, True]
    planned = CliRunner().invoke(commands, ["plan", str(tmp_path / "cell.edited.yaml")])
    duration = json.loads(planned.stdout)["points"][-1]["time_from_start"]
    assert f"Verified: {duration:.3f} s" in second
    assert f"Verified: {duration:.3f} s" not in first


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "cell.yaml"], "also an input"),
        (["-o", "missing/cell.yaml"], "a folder that exists"),
        (["-o", "-"], "Name a file"),
    ],
)
def test_an_output_that_would_do_harm_or_fail_is_refused_at_once(
    tmp_path, monkeypatch, flags, words
):
    monkeypatch.chdir(tmp_path)
    Path("cell.yaml").write_text(REQUEST)
    result = CliRunner().invoke(commands, ["view", "cell.yaml", "--no-browser", *flags])
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_the_server_takes_the_next_port_opens_no_tunnel_and_prints_nothing(monkeypatch, capsys):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("a tunnel"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with open_server(port=port) as server:
            assert server.get_host() == "127.0.0.1"
            assert server.get_port() > port
            assert server.request_share_url() is None
    assert capsys.readouterr().out == ""


def test_the_demo_views_a_bundled_cell(monkeypatch):
    monkeypatch.setattr(bootstrap.commands, "environment", lambda: None)
    monkeypatch.setattr(bootstrap.commands, "sourced_variables", lambda _: {})
    monkeypatch.setattr(bootstrap.commands, "_become", lambda command, _: command)
    program, command, cell, *flags = bootstrap.commands.main(["demo", "--view", "--port", "0"])
    assert (program, command, flags) == ("riem-planner", "view", ["--port", "0"])
    assert Path(cell).is_file()
