"""Goals that leave a choice: a pose's `tolerance`, `all_of` and `any_of`."""

import numpy as np
import pytest
from arms import ALL_ARMS, arm
from refusals import refused, warned
from robots import cartesian, joint, link, two_link, urdf
from scenes import box, gantry
from scipy.spatial.transform import Rotation

from riem_planner import Robot, plan
from riem_planner.errors import Status

SLIDES = Robot.from_urdf(
    cartesian((1e-9, 1e-9, 1.0), effort=1e3),
    frames={"lane": {"parent": "base", "rpy": [0, 0, "45 deg"]}},
)
"""A unit mass. Moving it by d in unit time costs 6 d²."""
EASY = {"cost": "acceleration", "duration": 1}
UR5 = Robot.from_urdf("package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf")
HOME = [0, -1.9, 1.7, -1.4, -1.57, 0]
QUICK = {"cost": "acceleration", "duration": 2, "ignore": "collisions"}


def end_of(motion):
    return motion.sample(motion.duration).positions


def at(*position, **more):
    return {"frame": "z_carriage", "position": position, **more}


def pose_at(q, **more):
    pose = UR5.frame_pose(q, "tool0")
    turn = Rotation.from_matrix(pose.rotation).as_quat()
    return {"frame": "tool0", "position": pose.translation, "orientation": turn, **more}


def tilt_and_spin(goal, q):
    """By aligning the z axes the shortest way, and seeing what is left."""
    wanted = Rotation.from_quat(goal["orientation"])
    turn = wanted.inv() * Rotation.from_matrix(UR5.frame_pose(q, "tool0").rotation)
    x, y, z = turn.apply([0, 0, 1])
    swing = Rotation.from_quat([-y, x, 0, 1 + z])  # the shortest turn from the z axis to that
    return swing.magnitude(), (swing.inv() * turn).magnitude()


def test_a_box_is_met_at_its_nearest_point_along_its_own_axes():
    goal = at(1, 0.05, 7, relative_to="lane", tolerance={"position": [0.2, 0.1, "free"]})
    motion = plan(SLIDES, [0, 0, 0], goal, **EASY)
    assert end_of(motion) == pytest.approx([0.8 / 2**0.5, 0.8 / 2**0.5, 0], abs=1e-3)
    assert motion.cost == pytest.approx(6 * 0.8**2, rel=1e-3)
    prices = {s.subject: s.derivative for s in motion.sensitivities() if "toler" in s.parameter}
    assert prices == pytest.approx({"x": -12 * 0.8, "y": 0}, abs=0.02)
    assert "10 mm more x tolerance at the goal saves 2.5% of the cost" in motion.advice()


@pytest.mark.parametrize(
    ("tilt", "spin"), [(0.2, 0.3), (0, "free"), (0, 0.3), (0.2, 0), ("free", 0.3), (0.002, "free")]
)
def test_tilt_and_spin_are_used_up_and_no_more(tilt, spin):
    goal = pose_at([0.6, -1.3, 1.2, -0.7, -0.9, 1.5])
    motion = plan(UR5, HOME, goal | {"tolerance": {"tilt": tilt, "spin": spin}}, **QUICK)
    end = end_of(motion)
    assert UR5.frame_pose(end, "tool0").translation == pytest.approx(goal["position"], abs=1e-6)
    angles = tilt_and_spin(goal, end)
    for angle, most in zip(angles, (tilt, spin), strict=True):
        assert most == "free" or angle <= most + 1e-6
    assert tilt == "free" or angles[0] >= 0.9 * tilt
    assert motion.cost < plan(UR5, HOME, goal, **QUICK).cost


@pytest.mark.parametrize("tolerance", [1e-6, 1e-4, 1e-3])
def test_a_narrow_region_costs_a_redundant_arm_no_more_than_its_centre(tolerance):
    robot, frame, random = arm("panda", True), ALL_ARMS["panda"].tool, np.random.default_rng(3)
    lower, upper = robot.limits.lower, robot.limits.upper
    for start, end in lower + (upper - lower) * random.uniform(0.25, 0.75, (8, 2, 7)):
        pose = robot.frame_pose(end, frame)
        turn = Rotation.from_matrix(pose.rotation).as_quat()
        exact = {"frame": frame, "position": pose.translation, "orientation": turn}
        region = exact | {"tolerance": dict.fromkeys(("position", "tilt", "spin"), tolerance)}
        costs = [plan(robot, start, goal, ignore="collisions").cost for goal in (region, exact)]
        assert costs[0] < 1.002 * costs[1]


@pytest.mark.parametrize("tilt", [0.3, 0.01])
def test_the_price_of_tilt_is_that_of_planning_again(tilt):
    def planned(tilt):
        goal = pose_at([0.6, -1.3, 1.2, -0.7, -0.9, 1.5], tolerance={"tilt": tilt, "spin": "free"})
        return plan(UR5, HOME, goal, **QUICK)

    (price,) = (s for s in planned(tilt).sensitivities() if s.parameter == "goal_tolerance")
    slope = (planned(1.1 * tilt).cost - planned(0.9 * tilt).cost) / (0.2 * tilt)
    assert (price.subject, price.derivative) == ("tilt", pytest.approx(slope, rel=0.02))


@pytest.mark.parametrize(
    ("half_turn", "tolerance"), [([1, 0, 0, 0], {"spin": "free"}), ([0, 0, 1, 0], {"spin": 0.1})]
)
def test_half_a_turn_off_is_not_taken_for_the_goal(half_turn, tolerance):
    with refused("out of reach", "widen its tolerance", status=Status.GOAL_OUT_OF_REACH):
        plan(SLIDES, [0, 0, 0], at(0, 0, 0, orientation=half_turn, tolerance=tolerance))


def test_a_region_whose_rim_is_blocked_is_met_in_its_middle():
    walls = [
        box(f"{axis}{side}", *np.sort([side * np.where(mask, 0.1, -0.4), [side * 0.4] * 3], 0))
        for axis, mask in zip("xy", np.eye(3)[:2], strict=True)
        for side in (1, -1)
    ]
    goal = at(0, 0, 0, tolerance={"position": [0.3, 0.3, 0]})
    motion = plan(gantry(), [0.6, 0.6, 0.6], goal, scene=walls)
    assert abs(end_of(motion)).max() <= 0.05


def test_two_arms_meet_their_poses_at_once():
    parts = [link("base")]
    for side in ("left", "right"):
        parts += [link(f"{side}_cart", 1.0), link(side, 1.0)]
        parts.append(joint(f"{side}_x", "base", f"{side}_cart", "prismatic", axis=(1, 0, 0)))
        parts.append(joint(f"{side}_y", f"{side}_cart", side, "prismatic", axis=(0, 1, 0)))
    robot = Robot.from_urdf(urdf(*parts))
    left = {"frame": "left", "position": [0.3, 0.4, 0]}
    right = {"frame": "right", "position": [-0.5, 0.2, 0], "tolerance": {"position": 0.1}}
    motion = plan(robot, [0] * 4, {"all_of": [left, right]}, **EASY)
    assert end_of(motion) == pytest.approx([0.3, 0.4, -0.4, 0.1], abs=1e-3)
    prices = {(s.parameter, s.subject): s.derivative for s in motion.sensitivities()}
    assert prices["goal_pose", "left x"] == pytest.approx(12 * 2 * 0.3, rel=1e-2)
    assert prices["goal_tolerance", "right y"] == pytest.approx(-12 * 0.1, rel=1e-2)
    with refused("'right' came no closer than 900 mm", status=Status.GOAL_OUT_OF_REACH):
        plan(robot, [0] * 4, {"all_of": [left, right | {"position": [0, 0, 1]}]})


def test_the_nearest_of_hundreds_is_chosen_and_blocked_ones_are_passed_over():
    points = np.random.default_rng(0).uniform(-4, 4, (400, 3)) * [1, 1, 0.1]
    points = points[np.linalg.norm(points, axis=1) > 0.3]
    order = np.linalg.norm(points, axis=1).argsort()
    scene = [box(f"b{i}", points[i] - 0.01, points[i] + 0.01) for i in order[:3]]
    robot = gantry()
    motion = plan(robot, [0, 0, 0], {"any_of": [at(*p) for p in points]}, scene=scene, **EASY)
    costs = points**2 @ robot.mass_matrix([0, 0, 0]).diagonal()
    costs[order[:3]] = np.inf
    assert motion.chosen == motion.to_dict()["chosen"] == costs.argmin()
    assert end_of(motion) == pytest.approx(points[motion.chosen], abs=1e-6)


def test_grasps_cost_no_more_than_the_best_planned_alone():
    random = np.random.default_rng(1)
    goals = [pose_at(HOME + random.uniform(-1, 1, 6)) for _ in range(8)]
    goals[3] = pose_at(HOME) | {"position": [2, 0, 0]}
    costs = [np.inf if i == 3 else plan(UR5, HOME, g, **QUICK).cost for i, g in enumerate(goals)]
    motion = plan(UR5, HOME, {"any_of": goals}, **QUICK)
    assert motion.chosen == np.argmin(costs)
    assert motion.cost == pytest.approx(min(costs), rel=1e-3)
    assert any(one.parameter == "goal_pose" for one in motion.sensitivities())


def test_entries_of_every_kind_mix_and_serve_as_a_via_point():
    entries = [[9, 0, 0], [0, 0.9, 0], at(0, 0, 9), at(1, 0, 0, tolerance={"position": 0.5})]
    motion = plan(SLIDES, [0, 0, 0], {"any_of": entries}, **EASY)
    assert (motion.chosen, motion.cost) == (3, pytest.approx(6 * 0.5**2, rel=1e-3))
    keep = [{"inside": {"frame": "z_carriage", "min": [-1] * 3, "max": [0.4, 1, 1]}}]
    assert plan(SLIDES, [0, 0, 0], {"any_of": entries}, keep=keep, **EASY).chosen == 1
    passing = plan(SLIDES, [0, 0, 0], [0, 2, 0], via=[{"any_of": entries}], **EASY)
    assert passing.chosen is None and "chosen" not in passing.to_dict()
    assert passing.cost == pytest.approx(6 * 2**2, rel=1e-3)


def test_a_rounded_entry_is_met_with_a_warning():
    arm = Robot.from_urdf(two_link())
    entries = [{"frame": "tool", "position": [0.5, y, 0.5]} for y in (0.1, 0.2, 0.3, 5e-5, 0.4)]
    motion = plan(arm, [0, 1], {"any_of": entries})
    assert motion.chosen == 3 and warned(motion.warnings, "cannot be met exactly", "0.05 mm")


def test_a_set_with_no_usable_entry_names_the_one_that_tells_most():
    far = [at(4 + i, 0, 0) for i in range(9, 0, -1)]
    with refused("none of the 9", "any_of[8]", "out of reach", status=Status.GOAL_OUT_OF_REACH):
        plan(SLIDES, [0, 0, 0], {"any_of": far})
    crate = box("crate", [0.4, -0.1, -0.1], [0.6, 0.1, 0.1])
    for blocked in (at(0.5, 0, 0), [0.5, 0, 0]):
        with refused("any_of[9]", "crate", status=Status.GOAL_IN_COLLISION):
            plan(gantry(), [0, 0, 0], {"any_of": [*far, blocked]}, scene=[crate])


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        (at(1, 0, 0, tolerance={"tilt": 0.1}), ["needs an orientation"]),
        (at(1, 0, 0, tolerance={"tilt": 0, "spin": "free"}), ["needs an orientation"]),
        (at(1, 0, 0, tolerance={"position": -0.1}), ["tolerance", "0 or more"]),
        (at(1, 0, 0, tolerance={"position": "free"}), ["everything free"]),
        (at(1, 0, 0, rpy=[0, 0, 0], tolerance={"spin": 5}), ["spin", "'3 deg'"]),
        (at(1, 0, 0, tolerance={"postion": 0.1}), ["Did you mean 'position'"]),
        ({"any_of": []}, ["any_of is empty"]),
        ({"all_of": []}, ["all_of is empty"]),
        ({"any_of": [at(1, 0, 0), at(1, 0)]}, ["any_of[1]", "3 numbers"]),
        ({"any_of": [{"any_of": [at(1, 0, 0)]}]}, ["any_of[0]", "cannot have 'any_of'"]),
    ],
)
def test_bad_goals_are_refused(goal, words):
    with refused(*words):
        plan(SLIDES, [0, 0, 0], goal)
