"""excite: its motions are safe by independent checks, and fill the room that they are given."""

import json

import numpy as np
import pytest
import yaml
from excitation import FLOOR, LIMITS, START, URDF
from recordings import command
from refusals import refused, warned
from robots import cartesian, two_link

from riem_planner import PlannerError, Robot, Status, Trajectory, check, excite
from riem_planner.analysis.excitation.rooms import RoomGauge

ARM = Robot.from_urdf(URDF, limits=LIMITS)
SHEET = {
    "id": "sheet",
    "primitives": [{"type": "box", "dimensions": [2, 0.002, 2]}],
    "primitive_poses": [{"position": [0, 0.3, 0.5]}],
}


def sampled(motion):
    return motion.sample(np.linspace(0, motion.duration, 1001))


def test_it_keeps_to_a_cell_and_its_constraints_with_a_load():
    request = {
        "scene": [FLOOR, SHEET],
        "clearance": 0.02,
        "payload": {"frame": "tool", "mass": 3},
        "effort_scaling": 0.45,
        "tool_speed": {"frame": "tool", "limit": 0.8},
        "keep": [{"upright": {"frame": "tool", "axis": [0, 0, -1], "within": "40 deg"}}],
    }
    motion = excite(ARM, START, duration=6, **request)
    assert check(ARM, motion, start=START, goal=START, **request).safe
    q, v, a, effort = sampled(motion)
    poses = [ARM.frame_pose(row, "tool") for row in q]
    assert max(pose.translation[1] for pose in poses) < 0.3 - 0.02
    assert max(pose.rotation[2, 2] for pose in poses) < -np.cos(np.radians(40))
    assert (abs(effort) < 0.45 * ARM.limits.effort).all()
    assert not np.any([v[[0, -1]], a[[0, -1]]])
    assert np.ptp(q, axis=0).min() > 0.3


def test_the_verdict_decides_and_not_the_search(monkeypatch):
    """A search that is blind to the scene sweeps through it."""
    init = RoomGauge.__init__
    monkeypatch.setattr(
        RoomGauge, "__init__", lambda self, task, most, _: init(self, task, most, None)
    )
    motion = excite(ARM, START, duration=6, scene=[FLOOR, SHEET])
    assert check(ARM, motion, scene=[FLOOR, SHEET]).safe


@pytest.mark.parametrize(
    "urdf", [two_link(shoulder={"kind": "continuous"}), cartesian((3.0, 1.0), effort=3.0)]
)
def test_other_robots_with_no_acceleration_limits(urdf):
    robot = Robot.from_urdf(urdf)
    motion, again = (excite(robot, [0, 0], duration=4) for _ in range(2))
    assert motion.to_dict()["points"] == again.to_dict()["points"]
    _, _, a, effort = sampled(motion)
    assert abs(a).max() < 5
    assert (abs(effort) < 0.85 * robot.limits.effort).all()
    assert motion.certificate["determined"] == motion.certificate["parameters"] > 4
    assert warned(motion.warnings, "no scene")
    assert warned(motion.warnings, "no acceleration limit")
    with refused("no costates"):
        motion.sensitivities()


def test_the_command_writes_a_plan_set_points_and_a_page(tmp_path, capsys):
    request = {"urdf": URDF, "limits": LIMITS, "start": START.tolist(), "scene": [FLOOR]}
    (file := tmp_path / "cell.yaml").write_text(yaml.dump(request | {"duration": 2}))
    plan, page, table = (tmp_path / name for name in ("plan.json", "plan.html", "plan.csv"))
    assert command(capsys, "excite", file, "-o", plan, "--html", page)[0] == 0
    assert command(capsys, "excite", file, "-o", table, "--rate", 250)[0] == 0
    assert Trajectory.load(plan).duration == 2
    assert not warned(json.loads(plan.read_text())["warnings"], "no scene")
    assert "Verified: 2.000 s" in page.read_text("utf-8")
    for output in (plan, table):
        assert command(capsys, "check", output, file)[0] == 0


def test_the_page_of_a_refusal_shows_the_cause(tmp_path, capsys):
    request = {"urdf": URDF, "limits": LIMITS, "start": START.tolist(), "scene": [FLOOR, SHEET]}
    request["payload"] = {"frame": "tool", "mass": 500}
    (file := tmp_path / "cell.yaml").write_text(yaml.dump(request))
    status, out, _ = command(capsys, "excite", file, "--html", page := tmp_path / "refusal.html")
    assert (status, json.loads(out)["status"]) == (1, "cannot_hold")
    assert "cannot be held" in page.read_text("utf-8")
    assert "cannot be read again" not in page.read_text("utf-8")


def test_a_tight_limit_on_the_rate_of_torque_gives_a_gentle_motion():
    rate = {"has_effort_rate_limits": True, "max_effort_rate": 2}
    robot = Robot.from_urdf(URDF, limits={"joint_limits": dict.fromkeys(ARM.joint_names, rate)})
    q, _, _, effort = sampled(excite(robot, START, duration=4, scene=[FLOOR]))
    assert abs(np.diff(effort, axis=0)).max() < 2 * 0.004
    assert np.ptp(q, axis=0).max() > 0.3


def test_it_warns_of_ignored_collisions_and_of_soft_limits():
    soft = '<safety_controller k_position="0.1" k_velocity="1" soft_lower_limit="-2" '
    robot = Robot.from_urdf(two_link(shoulder={"extra": soft + 'soft_upper_limit="2"/>'}))
    warnings = excite(robot, [0, 0], duration=3, ignore="collisions").warnings
    assert warned(warnings, "collisions are ignored", "the arm itself")
    assert warned(warnings, "shoulder", "k_position")


def test_a_cancel_is_heard_while_the_motion_is_verified():
    def cancel(progress):
        if progress.stage == "verifying":
            raise PlannerError("enough")

    with pytest.raises(PlannerError, match=r"^enough"):
        excite(Robot.from_urdf(two_link()), [0, 0], duration=2, progress=cancel)


def test_refusals():
    robot = Robot.from_urdf(two_link())
    for keys, words in [
        ({"duration": 500}, "from 2 to 120"),
        ({"goal": [1, 1]}, "cannot keep to 'goal'"),
        ({"start_velocity": [1, 0]}, "start_velocity"),
        ({"sceen": []}, "'scene'"),
        ({"ignore": "limits"}, "cannot ignore"),
        ({"payload": {"frame": "tool", "mass": 500}}, "cannot be held"),
    ]:
        with pytest.raises(PlannerError, match=words):
            excite(robot, [0, 0], **keys)
    with refused("a motor at every joint", "elbow"):
        excite(Robot.from_urdf(two_link(), passive=["elbow"]), [0, 0])
    box = {"frame": "tool", "min": ["free"] * 3, "max": ["free"] * 3}
    tip = robot.frame_pose([0.3, 1], "tool").translation
    box |= {"min": tip - 1e-4, "max": tip + 1e-4}
    with pytest.raises(PlannerError, match="no room") as caught:
        excite(robot, [0.3, 1], duration=2, keep=[{"inside": box}])
    assert caught.value.status == Status.NOT_CONVERGED
