"""Which postures the planner chooses for poses and other goals."""

from dataclasses import dataclass, replace

import numpy as np
import pinocchio as pin
import pytest
from arms import arm as real_arm
from curve_check import assert_safe, dense_times
from refusals import refused, warned
from robots import collision, joint, link, two_link, urdf
from scenes import box, primitive

from riem_planner import Robot, Status, plan, planner
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.planning.postures import find_branches
from riem_planner.planning.shared_optimum import SharedOptimum
from riem_planner.request.keywords import make_task
from riem_planner.signals.bound import Bound

READY = [0, -0.785, 0, -2.356, 0, 1.571, 0.785]
DOWN = [1, 0, 0, 0]


def pose_of(robot, q, frame, digits=15):
    placed = np.round(pin.SE3ToXYZQUAT(robot.frame_pose(q, frame)), digits).tolist()
    return {"frame": frame, "position": placed[:3], "orientation": placed[3:]}


def end_of(trajectory):
    return trajectory.sample(trajectory.duration).positions


def positions(trajectory):
    return trajectory.sample(dense_times(trajectory)).positions


def rod(length):
    return collision(f'<box size="{length} 0.04 0.04"/>', (length / 2, 0, 0))


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link(upper=rod(0.6), fore=rod(0.4)))


def test_via_poses_do_not_flip_an_arm_whose_way_is_blocked():
    """The carton has to go round its neighbour, which the flipped arm would clear."""
    robot = real_arm("ur10")
    start = [-0.8986194, -1.0501607, 1.6351361, -2.1557717, -1.5707963, -2.4694157]
    goal = [1.0556776, -0.5354017, 1.8097371, -2.8451317, -1.5707963, -0.5151187]
    via = [
        [-0.899, -1.116, 1.577, -2.032, -1.571, -2.469],
        [1.056, -0.907, 1.892, -2.556, -1.571, -0.515],
    ]
    request = {
        "scene": [
            primitive("belt", "box", (1.2, 0.4, 0.1), (0.9, -0.6, 0)),
            primitive("pallet", "box", (1.2, 0.7, 0.1), (0.35, 0.8, -0.45)),
            primitive("neighbour", "box", (0.3, 0.24, 0.198), (-0.049, 0.785, -0.301)),
            primitive("carton", "box", (0.3, 0.24, 0.198), (0.687, -0.6, 0.149)),
        ],
        "attached": [{"link_name": "tool0", "object": {"id": "carton"}, "mass": 6}],
        "allowed_contacts": [["carton", "belt"], ["carton", "pallet"]],
    }
    poses = plan(robot, start, goal, via=[pose_of(robot, q, "tool0") for q in via], **request)
    assert poses.certificate["seed"] == "detour"
    assert poses.duration < 1.01 * plan(robot, start, goal, via=via, **request).duration
    assert positions(poses)[:, 2].min() > 1


def test_a_branch_without_a_route_costs_the_others_nothing(arm):
    """In its cage the arm cannot stretch, so it cannot flip its elbow to the nearer posture."""
    cage = [
        box(name, low, high)
        for name, low, high in [
            ("east", (0.69, -1, -1), (0.7, 1, 1)),
            ("west", (-0.7, -1, -1), (-0.69, 1, 1)),
            ("roof", (-1, -1, 0.69), (1, 1, 0.7)),
            ("floor", (-1, -1, -0.7), (1, 1, -0.69)),
        ]
    ]
    start, goal = [-2.9, 2.0], [2.0, 2.0]
    tip = {"frame": "tool", "position": arm.frame_pose(goal, "tool").translation}
    assert end_of(plan(arm, start, tip))[1] < 0
    caged = plan(arm, start, tip, scene=cage)
    assert end_of(caged) == pytest.approx(goal)
    assert caged.cost == pytest.approx(plan(arm, start, goal, scene=cage).cost, rel=1e-3)


def test_a_whole_turn_is_chosen_for_what_comes_after_it():
    """The nearest turn at the via point, −2.5, would have to be unwound on the way to the goal."""
    wide = {"lower": -6.0, "upper": 6.0}
    robot = Robot.from_urdf(two_link(shoulder=wide, elbow={"lower": 0.1}))
    via = {"frame": "tool", "position": robot.frame_pose([-2.5, 1], "tool").translation}
    trajectory = plan(robot, [0, 1], [5, 1], via=[via])
    assert positions(trajectory)[:, 0].min() > -0.01


def test_the_elbow_stays_on_its_side_unless_the_other_is_clearly_better(arm):
    def gain_and_choice(shoulder):
        start, kept = [shoulder, 0.05], [0.0, 0.6]
        tip = arm.frame_pose(kept, "tool").translation
        flipped = [2 * np.arctan2(tip[2], tip[0]), -0.6]
        gain = 1 - plan(arm, start, flipped).cost / plan(arm, start, kept).cost
        return gain, end_of(plan(arm, start, {"frame": "tool", "position": tip}))[1] < 0

    gains, flips = np.transpose([gain_and_choice(q) for q in np.linspace(0.1, 0.6, 21)])
    slight, clear = (gains > 0) & (gains < 0.025), gains > 0.035
    assert slight.any() and clear.any()
    assert not flips[slight].any()
    assert flips[clear].all()


@pytest.mark.parametrize("via", [True, False])
def test_a_pin_goes_into_a_nest_with_two_millimetres_of_play(via):
    robot, centre = real_arm("panda"), np.array([0.45, 0.3, 0.04])
    sides = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    nest = [
        primitive(f"side{k}", "box", (0.04, 0.04, 0.08), centre + 0.032 * side)
        for k, side in enumerate(sides)
    ]
    pin_ = primitive("pin", "cylinder", (0.1, 0.01), (0, 0, 0.17))
    above, seated = (
        {"frame": "panda_hand", "position": [0.45, 0.3, z], "orientation": DOWN}
        for z in (0.31, 0.24)
    )
    held = [{"link_name": "panda_hand", "object": pin_, "mass": 0.2}]
    request = {"scene": nest, "attached": held, "via": [above] if via else []}
    trajectory = plan(robot, READY, seated, **request)
    assert 0 < trajectory.certificate["clearance"] <= 0.002
    assert trajectory.duration < 1.5 * plan(robot, READY, seated, via=[above]).duration


def test_a_chosen_posture_keeps_away_from_a_stop_that_gains_little():
    """Two slides share a move, and the optimum would run the short one into its stop."""
    slide = {"kind": "prismatic", "axis": (1, 0, 0), "lower": -1, "velocity": 1}
    robot = Robot.from_urdf(
        urdf(
            *(link("base"), link("carriage", 5.0), link("tool", 1.0)),
            joint("long", "base", "carriage", upper=3, **slide),
            joint("short", "carriage", "tool", upper=0.3, **slide),
        )
    )
    trajectory = plan(robot, [0, 0], {"frame": "tool", "position": [1.5, 0, 0]})
    assert end_of(trajectory).sum() == pytest.approx(1.5)
    assert 0.28 < end_of(trajectory)[1] < 0.3 - 0.0099
    assert trajectory.cost < 1.015 * plan(robot, [0, 0], [1.2, 0.3]).cost
    assert any(entry.parameter == "goal_pose" for entry in trajectory.sensitivities())


@pytest.mark.parametrize("as_pose", [False, True])
def test_an_idle_arm_stays_still(as_pose):
    parts = [link("base")]
    for side, y in (("left", 1), ("right", -1)):
        parts += [link(f"{side}_upper", 3.0, (0.3, 0, 0)), link(f"{side}_fore", 1.5, (0.2, 0, 0))]
        parts += [link(side), joint(f"{side}_tip", f"{side}_fore", side, "fixed", (0.4, 0, 0))]
        parts.append(joint(f"{side}0", "base", f"{side}_upper", xyz=(0, y, 0), effort=40))
        parts.append(joint(f"{side}1", f"{side}_upper", f"{side}_fore", xyz=(0.6, 0, 0), effort=20))
    robot = Robot.from_urdf(urdf(*parts), joints=["left0", "left1", "right0", "right1"])
    start, goal = [-1.0, 0.5, 0.3, 2.6], [1.5, 0.9, 0.3, 2.6]
    tip = {"frame": "left", "position": robot.frame_pose(goal, "left").translation}
    trajectory = plan(robot, start, tip if as_pose else goal, cost="time")
    assert abs(positions(trajectory)[:, 2:] - start[2:]).max() < 1e-9
    assert_safe(robot, trajectory)


def test_a_joint_with_nowhere_to_go_still_moves_if_that_helps():
    """Folding the elbow makes a weak shoulder faster."""
    robot = Robot.from_urdf(two_link(shoulder={"effort": 25.0, "velocity": 20.0}))
    assert np.ptp(positions(plan(robot, [-1.5, 0.3], [1.5, 0.3], cost="time"))[:, 1]) > 0.5


def test_a_pose_that_was_rounded_is_met_within_the_rounding():
    wrist = link("hand", 0.5), joint("wrist", "tool", "hand", axis=(1, 0, 0))
    robot, posture = Robot.from_urdf(two_link(*wrist)), [0.5, -0.6, 0.9]
    trajectory = plan(robot, [0, -0.3, 0.5], pose_of(robot, posture, "hand", digits=4))
    assert end_of(trajectory) == pytest.approx(posture, abs=1e-3)
    assert warned(trajectory.warnings, "the goal cannot be met exactly", "mm and")
    exact = plan(robot, [0, -0.3, 0.5], pose_of(robot, posture, "hand"))
    assert not warned(exact.warnings, "exactly")


def test_a_tenth_of_a_millimetre_beyond_reach_is_the_most(arm):
    def beyond(metres):
        return {"frame": "tool", "position": (1 + metres) * np.array([np.cos(0.7), 0, np.sin(0.7)])}

    assert end_of(plan(arm, [0, 1], beyond(0.9e-4))) == pytest.approx([0.7, 0], abs=5e-3)
    with refused("0.11 mm", status=Status.GOAL_OUT_OF_REACH):
        plan(arm, [0, 1], beyond(1.1e-4))


@pytest.mark.parametrize(("tilt", "planned"), [(0.9e-3, True), (1.1e-3, False)])
def test_a_thousandth_of_a_radian_is_the_most(arm, tilt, planned):
    placed = arm.frame_pose([0.4, 0.8], "tool")
    turned = pin.SE3(pin.exp3(np.array([0, 0, tilt])) @ placed.rotation, placed.translation)
    goal = {
        "frame": "tool",
        "position": placed.translation,
        "orientation": pin.SE3ToXYZQUAT(turned)[3:],
    }
    if planned:
        assert end_of(plan(arm, [0, 1], goal)) == pytest.approx([0.4, 0.8], abs=1e-5)
    else:
        with refused(status=Status.GOAL_OUT_OF_REACH):
            plan(arm, [0, 1], goal)


def test_the_verifier_holds_a_rounded_pose_to_its_bound(arm, monkeypatch):
    def misplaced(task, watch):
        task, branches = find_branches(task, watch)
        assert isinstance(task.goal, RoundedGoal)
        for branch in branches:
            branch.postures[-1, 0] += 2e-4
        return task, branches

    monkeypatch.setattr(planner, "find_branches", misplaced)
    with refused("misses the goal by 0.2", status=Status.NOT_CONVERGED):
        plan(arm, [0, 1], {"frame": "tool", "position": [1.00001, 0, 0]})


@dataclass(frozen=True, eq=False)
class AboveHeight(Goal):
    height: float

    def bound(self, state):
        return Bound(state.frame("tool").position[2], least=self.height)


def with_phases(task, *changes):
    return replace(
        task, phases=tuple(replace(p, **c) for p, c in zip(task.phases, changes, strict=True))
    )


def test_postures_are_found_for_a_goal_of_any_class(arm):
    task = with_phases(make_task(arm, [-1, 0.2], [0, 0]), {"goal": AboveHeight(0.8)})
    ends = [branch.postures[-1] for branch in find_branches(task, lambda: None)[1]]
    assert min(arm.frame_pose(q, "tool").translation[2] for q in ends) > 0.8 - 1e-9


def test_a_posture_has_to_be_free_in_the_scene_of_each_phase_that_meets_it(arm):
    posture = [0.2, 0.9]
    tip = PoseGoal("tool", arm.frame_pose(posture, "tool").translation)
    block = primitive("block", "sphere", [0.02], arm.frame_pose(posture, "fore").translation)
    later = make_task(arm, [2, 1], [2, 0], scene=[block]).scene
    task = make_task(arm, [0, 1], [2, 0], via=[[1, 1]])
    for changes, elbows in (({}, {1, -1}), ({"scene": later}, {-1})):
        branches = find_branches(with_phases(task, {"goal": tip}, changes), lambda: None)[1]
        assert {np.sign(branch.postures[1, 1]) for branch in branches} == elbows


@pytest.mark.parametrize("wall", [False, True])
def test_a_position_is_reached_with_a_cup_upright(wall):
    """Hardly any of the postures that reach the position would keep it so by chance."""
    robot, start = real_arm("panda"), [-0.7, 0.35, 0, -2.0, 0, 2.35, 0.785]
    keep = [{"upright": {"frame": "panda_hand", "axis": [0, 0, -1], "within": "3 deg"}}]
    scene = [box("wall", (0.35, -0.02, 0), (0.9, 0.02, 0.45))] if wall else []
    goal = {"frame": "panda_hand", "position": [0.4, 0.45, 0.25]}
    trajectory = plan(robot, start, goal, keep=keep, scene=scene)
    tilts = [
        np.arccos(-robot.frame_pose(q, "panda_hand").rotation[2, 2])
        for q in positions(trajectory)[1:]
    ]
    assert max(tilts) <= np.radians(3)
    assert not warned(trajectory.warnings, "not optimal")


def test_a_pose_whose_postures_all_break_a_constraint_is_refused():
    keep = [{"upright": {"frame": "panda_hand", "axis": [0, 0, -1], "within": "3 deg"}}]
    goal = {"frame": "panda_hand", "position": [0.4, 0.2, 0.4], "rpy": ["170 deg", 0, 0]}
    with refused("breaks the upright limit of 'panda_hand'", status=Status.GOAL_OUT_OF_REACH):
        plan(real_arm("panda"), READY, goal, keep=keep)


@pytest.mark.parametrize("cost", [None, "time"])
def test_branches_that_slide_to_one_optimum_are_not_all_solved(monkeypatch, cost):
    panda = real_arm("panda")
    goal = pose_of(panda, [1.2, 0.3, 0.2, -1.8, 0.3, 2.0, 1.0], "panda_hand")
    quick = plan(panda, READY, goal, cost=cost)
    monkeypatch.setattr(SharedOptimum, "covers", lambda *_: False)
    thorough = plan(panda, READY, goal, cost=cost)
    assert quick.cost == pytest.approx(thorough.cost, rel=2e-3)
    assert quick.certificate["iterations"] < 0.8 * thorough.certificate["iterations"]
