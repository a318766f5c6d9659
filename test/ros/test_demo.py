"""The swing-up, with three real nodes and Gazebo."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from browser import open_page
from rosbags.highlevel import AnyReader

from riem_planner.analysis.bags.recording import open_recording
from riem_planner.ros.demo.run import STATES, TRAJECTORY
from riem_planner.ros.demo.swing_up import swing_up

RUN = Path(__file__).parents[2] / "run"


def demo(output):
    return subprocess.run([RUN, "demo", "--output", output], capture_output=True, text=True)


def assert_followed(summary):
    assert summary["rms_tracking_error"] < 2e-3
    assert summary["final_error"] < 1e-3
    assert summary["measured_cost"] == pytest.approx(summary["planned_cost"], rel=0.02)
    assert summary["measured_cost"] < summary["quintic_cost"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """The demo's folder, where an earlier demo had left its own output."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "summary.json").write_text('{"quintic_cost": 0}')
    (folder / "bag").mkdir()
    (folder / "bag/old.mcap").touch()
    done = demo(folder)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((folder / "summary.json").read_text())
    assert sorted(path.name for path in folder.iterdir()) == ["bag", "report.html", "summary.json"]
    assert not (folder / "bag/old.mcap").exists()
    return folder


def test_the_demos_figures(output):
    summary = json.loads((output / "summary.json").read_text())
    assert_followed(summary)
    assert summary["planned_cost"] == pytest.approx(21.80, rel=1e-3)
    assert summary["quintic_cost"] == pytest.approx(75.3, rel=1e-3)


def test_the_bag_bears_the_summary_out(output):
    """By the textbook's double pendulum, from the controller's commands."""
    topics = {}
    with AnyReader([output / "bag"]) as bag:
        for connection, _, data in bag.messages():
            topics.setdefault(connection.topic, []).append(
                bag.deserialize(data, connection.msgtype)
            )

    def by_time(topic, field):
        stamps = ((message.header.stamp, getattr(message, field)) for message in topics[topic])
        return {stamp.sec * 1000 + stamp.nanosec // 10**6: value for stamp, value in stamps}

    ((start, points),) = by_time(TRAJECTORY, "points").items()
    assert len(points) > 300  # close enough to interpolate their effort linearly
    assert all(len(point.effort) == 2 for point in points)
    positions, commands = by_time(STATES, "position"), by_time("/effort_command", "effort")
    cost = 0.0
    for time in range(start, start + 3000, 4):
        c = np.cos((positions[time][1] + positions[time + 4][1]) / 2)
        mass = np.array([[10 + 6 * c, 2 + 3 * c], [2 + 3 * c, 2]]) / 24
        cost += 0.004 * commands[time] @ np.linalg.solve(mass, commands[time]) / 2
    summary = json.loads((output / "summary.json").read_text())
    assert summary["measured_cost"] == pytest.approx(cost, rel=1e-9)
    np.testing.assert_allclose(positions[start], [0, 0], atol=1e-9)
    np.testing.assert_allclose(positions[start + 3900], [np.pi, 0], atol=1e-3)
    assert max(abs(torque).max() for torque in commands.values()) <= 7
    assert {"/clock", "/robot_description"} <= topics.keys()


def test_the_report_is_whole_and_needs_nothing_else(output):
    page = (output / "report.html").read_text()
    summary = json.loads((output / "summary.json").read_text())
    for cost in ("planned_cost", "measured_cost", "quintic_cost"):
        assert f"{summary[cost]:.2f}" in page
    assert "of the effort could be saved" in page  # by one more swing than the plan's
    assert all(url.startswith(("#", "data:")) for url in re.findall(r'(?:src|href)="(.*?)"', page))
    script = "return [0, -1].map((frame) => scene.figures[0].at(frame).at(-1)[1])"
    (hanging, upright), console = open_page(page, script)
    assert not console
    assert upright[0] == pytest.approx(hanging[0], abs=2e-3)
    assert upright[1] - hanging[1] > 1.5  # of at most 2


def test_the_reports_findings_fit_in_one_row(output):
    script = "return [...document.querySelectorAll('dl div')].map((card) => card.offsetTop)"
    tops, _ = open_page((output / "report.html").read_text(), script)
    assert (len(tops), len(set(tops))) == (7, 1)


def test_another_programs_files_are_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = demo(tmp_path)
    assert done.returncode == 2
    assert "report.html" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_it_arrives_with_the_second_link_a_tenth_heavier(tmp_path, pendulum_urdf):
    upper, lower = pendulum_urdf.read_text().split('<link name="lower_rod">')
    heavier = re.sub(
        r'(value|ixx|iyy|izz)="(.*?)"', lambda found: f'{found[1]}="{1.1 * float(found[2])}"', lower
    )
    (tmp_path / "heavy.urdf").write_text(f'{upper}<link name="lower_rod">{heavier}')
    summary = swing_up(tmp_path, {"simulator_node": {"urdf": str(tmp_path / "heavy.urdf")}})
    assert summary["final_error"] < 1e-3
    assert summary["measured_cost"] > 1.05 * summary["planned_cost"]


def test_it_swings_up_in_real_time(tmp_path):
    assert_followed(swing_up(tmp_path, {"simulator_node": {"lockstep": False}}))


def test_it_swings_up_under_an_active_torque_limit(tmp_path):
    each = {"has_effort_limits": True, "max_effort": 4.5}
    weak = {"joint_limits": {"shoulder": each, "elbow": each}}
    (tmp_path / "weak.yaml").write_text(yaml.dump(weak))
    nodes = ("planner_node", "controller_node", "simulator_node")
    overrides = {node: {"limits": str(tmp_path / "weak.yaml")} for node in nodes}
    summary = swing_up(tmp_path, overrides, duration=2.2)  # 3 s allow a swing more, within 4.2 N·m
    assert_followed(summary)
    with open_recording(tmp_path / "bag") as recording:
        series = recording.states.between("effort", recording.joints, 0, recording.duration)
    torques = abs(np.column_stack([effort for _, effort in series]))
    assert torques.max() <= 4.5
    assert (torques[:, 0] > 0.99 * 4.5).sum() * 0.004 > 0.2
