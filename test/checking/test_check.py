"""`check` finds planted faults, by amounts that are known in closed form, and passes our plans."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from refusals import refused, warned
from robots import cartesian, collision, two_link
from scenes import box, gantry, primitive

from riem_planner import Robot, Status, check, plan
from riem_planner.checking.request import unverified_keys
from riem_planner.inputs.schema import keys_of
from riem_planner.request.keys import PLAN_KEYWORDS, StepKeys
from riem_planner.results.export import write_samples

ROOT = Path(__file__).parents[2]
PEAKS = {"velocity": 15 / 8, "acceleration": 10 / 3**0.5, "jerk": 60.0}
"""Of a quintic that goes 1 rad from rest to rest in 1 s."""
FORMS = [(3, "%.17g"), (3, "%.6f"), (2, "%.6f"), (1, "%.17g"), (1, "%.6f"), (1, "%g"), (1, "%.4f")]


def quintic(start, goal, seconds=1.0, rate=500):
    """Times, and [time, joint, derivative]."""
    times = np.arange(round(seconds * rate) + 1) / rate
    shape = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6], [0, seconds], [0, 1])
    rises = np.stack([shape.deriv(order)(times) for order in range(3)], axis=1)
    states = np.subtract(goal, start, dtype=float)[:, None] * rises[:, None]
    states[..., 0] += start
    return times, states


def message(robot, times, states, orders=3):
    keys = ("positions", "velocities", "accelerations")[:orders]
    points = [
        {"time_from_start": t, **dict(zip(keys, np.transpose(state).tolist(), strict=False))}
        for t, state in zip(np.asarray(times).tolist(), states, strict=True)
    ]
    return {"joint_names": robot.joint_names, "points": points}


@pytest.fixture
def saved(tmp_path):
    """Writes CSV, with the joints in reverse order."""

    def save(robot, times, states, orders=1, digits="%.6f", clock="%.6f"):
        words = ("position", "velocity", "acceleration")[:orders]
        names = [f"{name}_{word}" for name in robot.joint_names[::-1] for word in words]
        rows = np.column_stack([times, states[:, ::-1, :orders].reshape(len(times), -1)])
        formats, header = [clock] + [digits] * len(names), ",".join(["time", *names])
        np.savetxt(tmp_path / "motion.csv", rows, formats, ",", header=header, comments="")
        return tmp_path / "motion.csv"

    return save


def limited(kind, value):
    limits = {f"has_{kind}_limits": True, f"max_{kind}": value}
    return Robot.from_urdf(two_link(), limits={"joint_limits": {"elbow": limits}})


def kinds(report):
    return {fault.kind for fault in report.faults}


@pytest.mark.parametrize(("orders", "digits"), FORMS)
@pytest.mark.parametrize("kind", PEAKS)
def test_rates_are_told_from_rounding(saved, kind, orders, digits):
    times, states = quintic([0.3, 0.1], [0.30002, 1.1])
    robot = limited(kind, PEAKS[kind])
    path = saved(robot, times, states, orders, digits)
    assert check(robot, path).faults == ()
    # The jerk peaks at the very ends, and has fallen by a third 60 ms later.
    share = 0.97 if kind != "jerk" else 0.5 if digits == "%.4f" else 0.8
    (fault,) = check(limited(kind, share * PEAKS[kind]), path).faults
    assert (fault.kind, fault.subjects) == (kind, ("elbow",))
    assert 0 < fault.excess <= (1 - share) * PEAKS[kind] * (1 + 1e-9)
    if kind == "velocity":
        assert fault.excess == pytest.approx(0.03 * PEAKS[kind], rel=0.15)
        assert fault.time == pytest.approx(0.5, abs=0.02)


def test_rounded_times_are_no_fault_and_hide_none(saved):
    robot, motion = limited("jerk", 60.5), quintic([0, 0], [0, 1], rate=300)
    path = saved(robot, *motion, clock="%.3f")
    assert check(robot, path).safe
    assert kinds(check(limited("acceleration", 5.5), path)) == {"acceleration"}


def test_one_bad_sample_is_found_in_a_joint_that_stands_still(saved):
    robot, (times, states) = limited("acceleration", 10), quintic([0, 0], [0.5, 0])
    states[200, 1, 0] = 1e-4
    (fault,) = check(robot, saved(robot, times, states)).faults
    assert (fault.kind, fault.time) == ("acceleration", pytest.approx(0.4))
    assert fault.excess == pytest.approx(2e-4 * 500**2 - 10, abs=6)


@pytest.mark.parametrize(("orders", "digits"), [(3, "%.17g"), (1, "%.6f")])
def test_every_kind_of_fault_is_reported_at_once(saved, orders, digits):
    robot = Robot.from_urdf(two_link(shoulder={"upper": 0.9, "effort": 25.0}))
    times, states = quintic([0, 0], [1, 0])
    q, _, a = states[:, 0].T
    inertia = 0.09 + 3 * 0.3**2 + 0.02 + 1.5 * 0.8**2
    torque = inertia * a + 9.81 * (3 * 0.3 + 1.5 * 0.8) * np.cos(q)
    report = check(
        robot,
        saved(robot, times, states, orders, digits),
        tool_speed={"frame": "tool", "limit": 1.5},
        keep=[{"upright": {"frame": "tool", "within": 0.7}}],
    )
    wanted = {"position": 0.1, "effort": torque.max() - 25, "tool_speed": 0.375, "upright": 0.3}
    found = {fault.kind: fault.excess for fault in report.faults}
    assert found.keys() == wanted.keys()
    for kind, limit in {"position": 1e-3, "effort": 25, "tool_speed": 1.5, "upright": 1e-3}.items():
        assert wanted[kind] - 0.02 * limit <= found[kind] <= wanted[kind] + 1e-9


def test_the_rate_of_torque_is_checked(saved):
    """A slide's force is its mass times its acceleration."""
    for most, found in ((185, set()), (140, {"effort_rate"})):
        limits = {"joint_limits": {"x": {"has_effort_rate_limits": True, "max_effort_rate": most}}}
        robot = Robot.from_urdf(cartesian([3.0]), limits=limits)
        assert kinds(check(robot, saved(robot, *quintic([0], [1])))) == found


@pytest.mark.parametrize("rate", [1, 20])
def test_obstacles_between_samples_are_found_each(saved, rate):
    robot, (times, states) = gantry(0.005), quintic([-0.9, 0, 0], [0.9, 0, 0], 4, rate)
    x = states[:, 0, 0]
    gaps = [(x[i] + x[i + 1]) / 2 for i in (len(x) // 2 - 1, len(x) // 2)]
    walls = [box(f"wall{i}", [g - 1e-3, -1, -1], [g + 1e-3, 1, 1]) for i, g in enumerate(gaps)]
    assert abs(x[:, None] - gaps).min() > 0.01
    report = check(robot, saved(robot, times, states, 3), scene=walls)
    assert [(f.kind, f.subjects[1]) for f in report.faults] == [
        ("collision", "wall0"),
        ("collision", "wall1"),
    ]
    assert [f.excess for f in report.faults] == pytest.approx([0.006, 0.006], abs=1.1e-3)


def test_carried_objects_clearance_and_colliding_ends(saved):
    robot = gantry()
    path = saved(robot, *quintic([-0.5, 0, 0], [0.5, 0, 0], 2, 100))
    post = [box("post", [-0.05, -0.1, -0.5], [0.05, 0.1, -0.2])]
    part = primitive("part", "sphere", [0.08], [0, 0, -0.15])
    assert check(robot, path, scene=post, clearance=0.14).safe
    (fault,) = check(robot, path, scene=post, clearance=0.17).faults
    assert fault.excess == pytest.approx(0.02, abs=1e-4)
    held = [{"link_name": "z_carriage", "object": part, "mass": 1}]
    (fault,) = check(robot, path, scene=post, attached=held).faults
    assert (fault.subjects, fault.excess) == (("part", "post"), pytest.approx(0.03, abs=1e-4))
    both = [primitive(name, "sphere", [0.02], [x, 0, 0]) for name, x in (("a", -0.5), ("b", 0.5))]
    assert [f.subjects[1] for f in check(robot, path, scene=both).faults] == ["a", "b"]


def test_ending_near_an_obstacle_lowers_the_clearance_only_if_the_request_does(saved):
    robot = gantry()
    path = saved(robot, *quintic([-0.5, 0, 0], [0.5, 0, 0], 2, 100))
    cell = {"scene": [box("wall", [0.56, -1, -1], [0.6, 1, 1])], "clearance": 0.03}
    assert check(robot, path, goal=[0.5, 0, 0], **cell).safe
    assert check(robot, path, goal={"any_of": [[0, 0, 0], [0.50001, 0, 0]]}, **cell).safe
    report = check(robot, path, goal=[0.3, 0, 0], **cell)
    assert kinds(report) == {"collision", "goal"}


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(ROOT / "urdf/arm.urdf.xacro", limits=ROOT / "config/arm_limits.yaml")


def test_self_collision(arm, saved):
    folded = [0, 1.5, 2.4, 0, 1.5, 0]
    report = check(arm, saved(arm, *quintic([0.0] * 6, folded, 4, 50)))
    assert kinds(report) == {"self_collision"}
    assert set(arm.collisions(folded)) <= {fault.subjects for fault in report.faults}
    assert arm.collisions(folded)


def test_our_own_fastest_plan_passes_in_every_form(arm, saved, tmp_path):
    request = {
        "start": [0, 0.3, 1.3, 0, 1.54, 0],
        "goal": [1.6, 0.7, 0.9, 0, 1.54, 1],
        "cost": "time",
        "effort_scaling": 0.36,
        "tool_speed": {"frame": "tool", "limit": 0.9},
        "keep": [{"upright": {"frame": "tool", "axis": [0, 0, -1], "within": "3 deg"}}],
        "scene": [primitive("ball", "sphere", [0.05], [0.4, 0.4, 0.33])],
    }
    motion = plan(arm, **request)
    (tmp_path / "plan.json").write_text(json.dumps(motion.to_dict()))
    assert check(arm, tmp_path / "plan.json", **request).safe
    for rate in (50, 500):
        with (tmp_path / "own.csv").open("w") as stream:
            write_samples(motion, rate, stream)
        assert check(arm, tmp_path / "own.csv", **request).safe
    rows = np.loadtxt(tmp_path / "own.csv", delimiter=",", skiprows=1)
    for digits in ("%.6f", "%.4f"):
        path = saved(arm, rows[:, 0], rows[:, 1:7, None], 1, digits)
        assert check(arm, path, **request).faults == ()
    hurried = check(arm, saved(arm, rows[:, 0] / 1.04, rows[:, 1:7, None]), **request)
    assert kinds(hurried) >= {"acceleration", "jerk", "tool_speed"}


def test_a_banking_cup_is_told_from_rounding(saved):
    robot = Robot.from_urdf(ROOT / "urdf/arm.urdf.xacro")

    def keep(angle):
        return [{"no_spill": {"frame": "tool", "axis": [0, 0, -1], "within": angle}}]

    ends = [0, 0.3, 1.3, 0, 1.54, 0], [1.6, 0.7, 0.9, 0, 1.54, 1]
    motion = plan(robot, *ends, cost={"time": 1, "acceleration": 1e-3}, keep=keep(0.05))
    times = np.arange(np.ceil(500 * motion.duration) + 1) / 500
    positions = motion.sample(times.clip(0, motion.duration)).positions[..., None]
    for digits in ("%.4f", "%.6f"):
        path = saved(robot, times, positions, 1, digits)
        report = check(robot, path, keep=keep(0.05))
        assert report.faults == ()
        assert digits == "%.6f" or warned(report.undecided, "too coarse", "no spill")
    assert kinds(check(robot, path, keep=keep(0.045))) == {"no_spill"}
    hurried = saved(robot, times / 2, positions, 1, "%.4f")
    assert kinds(check(robot, hurried, keep=keep(0.05), ignore="limits")) == {"no_spill"}


def test_a_released_plan_passes():
    from riem_planner.request.files import RequestSplitter, read_request

    folder = ROOT / "test/released"
    robot, request = RequestSplitter(folder).split(read_request(folder / "every_key.yaml"))
    report = check(robot, folder / "every_key.plan.json", **request)
    assert report.safe


def test_sparse_points_are_joined_as_the_controller_joins_them():
    robot, ends = limited("velocity", 1.2), quintic([0, 0], [0, 1], rate=1)
    for orders, peak in ((3, 15 / 8), (2, 1.5)):
        (fault,) = check(robot, message(robot, *ends, orders)).faults
        assert (fault.excess, fault.time) == pytest.approx((peak - 1.2, 0.5), abs=2e-3)
    assert kinds(check(robot, message(robot, *ends, 1))) == {"start", "end"}
    assert check(limited("velocity", 15 / 8), message(robot, *ends)).safe
    five = quintic([0, 0], [0, 1], rate=4)
    assert "effort" in kinds(check(robot, message(robot, *five, 1)))
    (fault,) = check(limited("jerk", 1000), message(robot, *five, 2)).faults
    assert (fault.kind, fault.excess) == ("jerk", None)


def test_a_message_whose_first_point_is_due_later_begins_at_the_start():
    robot, (times, states) = limited("velocity", 1.2), quintic([0, 0], [0, 1], rate=1)
    goal_only = message(robot, times[1:], states[1:])
    assert kinds(check(robot, goal_only, start=[0, 0])) == {"velocity"}
    assert check(robot, goal_only, start=[0, 0.5]).safe


def test_a_file_that_is_cut_short_is_not_safe(saved):
    robot, (times, states) = Robot.from_urdf(two_link()), quintic([0, 0], [0, 1])
    path = saved(robot, times[:400], states[:400])
    assert kinds(check(robot, path)) == {"end"}
    assert check(robot, path, goal_velocity="free").safe


def test_what_is_not_checked_is_said(saved):
    robot, (times, states) = Robot.from_urdf(two_link()), quintic([0, 0], [0, 1])
    states[..., 1] = 0
    path = saved(robot, times, states, 2, "%.3f")
    report = check(robot, path, ignore="collisions")
    for words in (["collisions"], ["jerk", "no limit"], ["digits", "(effort)"]):
        assert warned(report.unchecked, *words)
    assert warned(report.warnings, "velocities of 'elbow'")


def test_every_key_of_a_request_has_its_check():
    keys = dict.fromkeys(PLAN_KEYWORDS, 1) | {"steps": [dict.fromkeys(keys_of(StepKeys).all, 1)]}
    assert unverified_keys(keys) == []
    assert warned(unverified_keys({"steps": [{"press": 1}]}), "'press'")


@pytest.mark.parametrize("rate", [1, 200])
def test_the_other_things_to_keep(saved, rate):
    robot, frame, peak = gantry(), {"frame": "z_carriage"}, 0.4 * PEAKS["acceleration"]
    keep = [
        {"acceleration": frame | {"limit": 2}},
        {"no_spill": frame | {"within": 0.2}},
        {"inside": frame | {"min": [-1, -1, -1], "max": [0.3, 1, 1]}},
    ]
    report = check(robot, saved(robot, *quintic([0, 0, 0], [0.4, 0, 0], 1, rate), 3), keep=keep)
    wanted = [np.arctan(peak / 9.81) - 0.2, 0.1, peak - 2]
    assert sorted(fault.excess for fault in report.faults) == pytest.approx(wanted, abs=1e-3)


def test_units_in_headings(tmp_path):
    robot, (times, states) = limited("velocity", 1.5), quintic([0, 0], [0, 1], rate=100)
    rows = [
        f"{1e3 * t:.0f};{np.degrees(q):.5f};0;on"
        for t, q in zip(times, states[:, 1, 0], strict=True)
    ]
    text = "Cell 4\nTime (ms);Elbow [deg];shoulder;valve\n" + "\n".join(rows).replace(".", ",")
    (tmp_path / "log.txt").write_text(text)
    report = check(robot, tmp_path / "log.txt")
    assert [f.excess for f in report.faults] == pytest.approx([0.375], abs=2e-3)
    assert warned(report.unchecked, "'valve'")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,0,0\n1,0,1", ["header", "position shoulder"]),
        ("t,shoulder\n0,0\n1,1", ["no positions for elbow"]),
        ("t,shoulder,elbow\n0,0,0\n0,0,1", ["line 3", "increase"]),
        ("t,shoulder,elbow,elbow_vel\n0,0,0,0\n1,0,1,0", ["no velocity for shoulder"]),
        ("t,shoulder,elbow,q_elbow\n0,0,0,0\n1,0,1,0", ["'q_elbow'", "Keep one"]),
        ("t,shoulder,elbow [mm]\n0,0,0\n1,0,1", ["'mm'", "rad"]),
        ("t,shoulder,elbow\n0,0,0", ["only one point"]),
        ("joint_names: [a]\npoints: [{positions: [0], time_from_start: {sec: }}]", ["sec must"]),
        ('{"format": 1, "status": "no_route"}', ["no motion", "no_route"]),
        (yaml.safe_dump({"joint_names": ["elbow"], "points": ["..."]}), ["--full-length"]),
    ],
)
def test_bad_trajectories_are_refused(tmp_path, text, words):
    (tmp_path / "motion").write_text(text)
    with refused(*words):
        check(Robot.from_urdf(two_link()), tmp_path / "motion")


def test_a_locked_joint_has_to_stay_where_the_request_has_it():
    whole = Robot.from_urdf(two_link())
    robot = Robot.from_urdf(two_link(), joints=["elbow"], locked={"shoulder": 0.2})
    assert check(robot, message(whole, *quintic([0.2, 0], [0.2, 1], rate=1))).safe
    with refused("'shoulder' at 0.5", "locked"):
        check(robot, message(whole, *quintic([0.2, 0], [0.5, 1], rate=1)))


def test_inverse_kinematics_and_collisions_of_a_posture():
    ball = collision('<sphere radius="0.05"/>')
    robot = Robot.from_urdf(two_link(fore=ball)).with_payload({"frame": "tool", "mass": 100})
    pose = {"frame": "tool", "position": [0.6, 0, 0.4]}
    down, up = [0, np.pi / 2], [2 * np.arctan2(0.4, 0.6), -np.pi / 2]
    assert robot.inverse_kinematics(pose, [0, 1]) == pytest.approx(np.array([down, up]))
    scene = [primitive("post", "sphere", [0.05], [0.6, 0, -0.07])]
    assert robot.inverse_kinematics(pose, down, scene=scene) == pytest.approx(np.array([up]))
    assert robot.collisions(down, scene=scene) == [("fore", "post")]
    assert robot.collisions([0.1, 0], scene=scene) == []
    assert robot.collisions([0.1, 0], scene=scene, clearance=0.04) == [("fore", "post")]
    with refused("out of reach", status=Status.GOAL_OUT_OF_REACH):
        robot.inverse_kinematics(pose | {"position": [2, 0, 0]})
