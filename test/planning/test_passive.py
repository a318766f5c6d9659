"""Plans for robots with joints that have no motor."""

import json
from dataclasses import replace

import numpy as np
import pytest
from curve_check import dense_times, executed
from recordings import command
from refusals import refused, warned
from robots import joint, link, urdf
from scenes import box
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from swinging import (
    CRANE,
    URDFS,
    assert_motorless,
    cart_pole,
    crane,
    furuta,
    gantry_crane,
    pendubot,
)

from riem_planner import Robot, plan
from riem_planner.errors import Status
from riem_planner.verification.verdict import verify

ROBOT, GANTRY = crane(), gantry_crane()


@pytest.fixture(scope="module")
def carried():
    return plan(ROBOT, [0, 0], [5, 0], duration=6, cost="torque")


def test_a_small_move_costs_what_the_linear_cranes_gramian_says():
    inverse = np.linalg.inv([[150, 300], [300, 901]])
    a = np.block([[np.zeros((2, 2)), np.eye(2)], [-inverse * [0, 2943], np.zeros((2, 2))]])
    b = np.r_[0, 0, inverse[:, 0]]
    both = expm(4 * np.block([[-a, np.outer(b, b)], [0 * a, a.T]]))
    least = 0.01**2 / 2 * np.linalg.inv(both[4:, 4:].T @ both[:4, 4:])[0, 0]
    trajectory = plan(ROBOT, [0, 0], [0.01, 0], duration=4, cost="torque")
    assert trajectory.cost == pytest.approx(least, rel=1e-4)


def test_the_motors_force_alone_brings_the_load_to_rest(carried):
    def rate(t, state):
        q, v = state[:2], state[2:]
        net = [carried.sample(t).effort[0], 0] - ROBOT.inverse_dynamics(q, v, 0 * v)
        return np.r_[v, np.linalg.solve(ROBOT.mass_matrix(q), net)]

    end = solve_ivp(rate, (0, 6), np.zeros(4), rtol=1e-8, atol=1e-10).y[:, -1]
    assert end == pytest.approx([5, 0, 0, 0], abs=1e-5)
    assert_motorless(ROBOT, carried)


@pytest.mark.parametrize(
    ("robot", "goal", "keys", "least"),
    [
        (ROBOT, [5, 0], {"cost": "time"}, 3.87977),
        (cart_pole(), [1, np.pi], {"duration": 2, "cost": {"torque": 2}}, 57.94478),
    ],
    ids=["fastest crane", "cart-pole"],
)
def test_it_finds_the_minimum_that_collocation_found(robot, goal, keys, least):
    trajectory = plan(robot, [0, 0], goal, **keys)
    assert trajectory.cost == pytest.approx(least, rel=1e-3)
    assert_motorless(robot, trajectory)


@pytest.mark.parametrize(
    ("robot", "goal", "keys"),
    [
        (furuta(), [0, np.pi], {"cost": "time"}),
        (pendubot(), [np.pi, 0], {"cost": "torque", "duration": 2, "velocity_scaling": 0.4}),
        (cart_pole(), [0, 3.14], {"cost": "torque", "duration": 2, "ignore": "limits"}),
    ],
    ids=["fastest Furuta", "pendubot", "rounded, with no limits"],
)
def test_it_swings_up(robot, goal, keys):
    assert_motorless(robot, plan(robot, [0, 0], goal, **keys))


def test_a_load_is_lifted_over_a_wall_with_little_sway_and_a_payload():
    payload = {"frame": "load", "mass": 30}
    trajectory = plan(
        GANTRY,
        [0, 0, 0, 0, 4],
        {"frame": "load", "position": [6, 0.5, 1]},
        cost="time",
        scene=[box("wall", (2.8, -9, 0), (3.2, 9, 2))],
        keep=[{"upright": {"frame": "load", "within": 0.08}}],
        payload=payload,
    )
    assert_motorless(GANTRY.with_payload(payload), trajectory)
    postures = executed(trajectory)(dense_times(trajectory, 5))
    x, _, z = np.transpose([GANTRY.frame_pose(q, "load").translation for q in postures])
    assert np.hypot((abs(x - 3) - 0.2).clip(0), (z - 2).clip(0)).min() > 0.3
    assert 0.07 < np.hypot(*postures[:, 2:4].T).max() < 0.0801
    assert postures[-1] == pytest.approx([6, 0.5, 0, 0, 4], abs=1e-6)


def test_a_job_picks_and_places_with_its_load_hanging_still():
    pick = {"link_name": "load", "object": {"id": "crate"}, "mass": 50}
    steps = [
        {"goal": {"frame": "load", "position": [3, 1, 1]}, "pick": pick, "wait": 0.5},
        {"goal": {"frame": "load", "by": [0, 0, 1]}},
        {"goal": {"frame": "load", "position": [6, -1, 1]}, "place": "crate"},
    ]
    crate = box("crate", (2.8, 0.8, 0.25), (3.2, 1.2, 0.65))
    job = plan(GANTRY, [0, 0, 0, 0, 3], steps=steps, scene=[crate])
    assert job.sample(job.steps[0].end_time)[0] == pytest.approx([3, 1, 0, 0, 4], abs=1e-6)
    effort = abs(job.sample(dense_times(job, 5)).effort).max(axis=0)
    assert effort[4] > 150 * 9.81 > 1e4 * effort[2:4].max()
    aside = box("crate", (2.9, 0.8, 0.25), (3.3, 1.2, 0.65))
    with refused("step 1 is no equilibrium with the next load", status=Status.CANNOT_HOLD):
        steps[0]["goal"] = [3, 1, 0, 0, 4]
        plan(GANTRY, [0, 0, 0, 0, 3], steps=steps, scene=[aside])


def test_it_replans_from_a_swinging_state(carried):
    q, v, a, _ = carried.sample(2.0)
    keys = {"start_velocity": v, "duration": 4, "cost": "torque"}
    warm = plan(ROBOT, q, [5.05, 0], warm_start=carried, **keys)
    assert warm.certificate["seed"] == "warm_start"
    assert warm.cost == pytest.approx(plan(ROBOT, q, [5.05, 0], **keys).cost, rel=1e-3)
    assert_motorless(ROBOT, warm)
    told = plan(ROBOT, q, [5, 0], start_acceleration=[a[0], 0], **keys)
    assert warned(told.warnings, "'sway'", "start_acceleration")
    assert told.sample(0).accelerations == pytest.approx(a, abs=1e-5)


def test_sensitivities_allow_for_the_missing_motor(carried):
    slopes = {(one.parameter, one.subject): one.derivative for one in carried.sensitivities()}
    light, heavy = (
        Robot.from_urdf(CRANE.replace('"100"', f'"{mass}"'), passive=["sway"]) for mass in (99, 101)
    )
    costs = [plan(one, [0, 0], [5, 0], duration=6, cost="torque").cost for one in (light, heavy)]
    assert slopes["mass", "load"] == pytest.approx((costs[1] - costs[0]) / 2, rel=1e-3)


def test_the_verifier_finds_a_torque_between_the_knots(carried):
    """On a coarser grid, the same states still need none at the knots."""
    spline, task = carried._spline, replace(carried._task, check_limits=False)
    kept = np.r_[0 : len(spline.times) - 1 : 16, len(spline.times) - 1]
    coarse = type(spline)(spline.times[kept], spline.knots[kept], np.array([0, len(kept) - 1]))
    assert verify(task, spline, None, lambda: None).safe
    assert "passive joint 'sway'" in verify(task, coarse, None, lambda: None).describe(task)


def test_a_free_joint_ends_where_it_hangs():
    hook = {"frame": "load", "mass": 100, "com": [0.6, 0, 0]}
    hanging = -np.arctan(0.3 / 3)
    trajectory = plan(ROBOT, [0, hanging], [2, "free"], payload=hook)
    assert trajectory.sample(trajectory.duration)[0] == pytest.approx([2, hanging], abs=1e-6)


@pytest.mark.parametrize(
    ("start", "keys", "name"),
    [
        ([0, 0.1], {"goal": [5, 0]}, "the start"),
        ([0, 0], {"goal": [5, 0.01], "ignore": "limits"}, "the goal"),
        ([0, 0], {"goal": {"frame": "load", "position": [5, 0, 1.1]}}, "the goal"),
        ([0, 0], {"steps": [{"goal": [2, 1e-3], "wait": 1}, {"goal": [5, 0]}]}, "step 1"),
    ],
)
def test_a_rest_that_is_no_equilibrium_is_refused(start, keys, name):
    with refused(f"{name} is no equilibrium", "'sway'", "sway: 0", status=Status.CANNOT_HOLD):
        plan(ROBOT, start, **keys)


def test_a_duration_that_would_do_only_with_a_motor_is_too_short():
    with refused("shortest that works is 3.88", status=Status.DURATION_TOO_SHORT):
        plan(ROBOT, [0, 0], [5, 0], duration=3.8, cost="torque")


def test_what_cannot_be_honoured_is_refused():
    with refused("passive", "'path'"):
        plan(ROBOT, [0, 0], {"frame": "load", "position": [5, 0, 1]}, path="line")
    with refused("passive", "method: weak"):
        plan(ROBOT, [0, 0], [5, 0], duration=6, cost="torque", method="strong")
    rubbing = cart_pole(extra='<dynamics friction="0.01"/>')
    with refused("'hinge'", "Coulomb"):
        plan(rubbing, [0, 0], [1, 0])
    assert plan(rubbing, [0, 0], [1, 0], ignore="friction").certificate["passive_torque"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"passive": ["swey"]}, ["'swey'", "sway"]),
        ({"passive": ["sway"], "joints": ["travel"]}, ["'sway' is not planned"]),
        ({"passive": ["sway", "travel"]}, ["all planned joints are passive"]),
    ],
)
def test_the_key_is_checked(keys, words):
    with refused(*words):
        Robot.from_urdf(CRANE, **keys)


def test_it_needs_real_masses():
    links = link("a"), link("b"), link("c")
    text = urdf(*links, joint("one", "a", "b"), joint("two", "b", "c", xyz=(1, 0, 0)))
    with refused("'passive' needs the arm's real masses"):
        Robot.from_urdf(text, passive=["two"])


def test_the_srdfs_passive_joint_only_points_to_the_key():
    srdf = '<robot name="crane"><passive_joint name="sway"/></robot>'
    robot = Robot.from_urdf(CRANE, srdf=srdf)
    assert not robot.has_passive and warned(robot.warnings, "passive: [sway]")
    assert not crane(srdf=srdf).warnings


def test_the_flag_and_the_example_give_plans(capsys, tmp_path):
    flags = "--urdf", URDFS / "crane.urdf", "--passive", "sway", "--start", "0,0", "--goal", "1,0"
    for arguments in (flags, [URDFS.parent / "examples/crane.yaml"]):
        assert command(capsys, "plan", *arguments, "-o", tmp_path / "plan.json")[0] == 0
        certificate = json.loads((tmp_path / "plan.json").read_text())["certificate"]
        assert (
            certificate["passive_torque"]["sway"] < certificate["passive_tolerance"]["sway"] < 0.2
        )
