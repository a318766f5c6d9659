"""Phases with their own load, scene, constraints and kind of goal, planned as one motion."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from curve_check import dense_times, executed
from refusals import refused
from robots import cartesian, two_link
from scenes import box, gantry

from riem_planner import Keep, Robot, Status, plan, planner
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.goals.goal import Goal
from riem_planner.request.keywords import make_task
from riem_planner.signals.bound import Bound
from riem_planner.verification.verdict import verify
from riem_planner.worlds import Worlds

WALL = [box("wall", (0.25, -0.2, -1), (0.3, 0.1, 1))]


@pytest.fixture
def plan_phases(monkeypatch):
    """Plans a request whose phases each differ from it in some fields."""

    def planned(changes, *arguments, **request):
        def changed(*given, **keywords):
            task = make_task(*given, **keywords)
            phases = (replace(one, **new) for one, new in zip(task.phases, changes, strict=True))
            return replace(task, phases=tuple(phases))

        monkeypatch.setattr(planner, "make_task", changed)
        return plan(*arguments, **request)

    return planned


def scene_of(objects):
    return make_task(gantry(), [0.9] * 3, [0.9] * 3, scene=objects).scene


def test_each_phase_has_its_own_load(plan_phases):
    """Two metres under a force of 8 N, of which the second, with the load, is all braking."""

    def shortest(own, load):
        speed, quick = np.sqrt(16 / (own + load)), 8 / own
        return 2 / speed + (2 * np.sqrt(quick + speed**2 / 2) - speed) / quick

    slide = Robot.from_urdf(cartesian([2], effort=8, velocity=50))
    loaded = slide.with_payload({"frame": "x_carriage", "mass": 6})
    trajectory = plan_phases([{}, {"robot": loaded}], slide, [0], [2], via=[[1]], cost="time")
    assert trajectory.duration == pytest.approx(shortest(2, 6), rel=2e-2)
    _, _, a, force = trajectory.sample([0.2, 1.5])
    assert force / a == pytest.approx(np.array([[2], [8]]))
    assert abs(trajectory.sample(dense_times(trajectory)).effort).max() <= 8
    prices = {one.parameter: one.derivative for one in trajectory.sensitivities()}
    slopes = np.array([shortest(2 + 1e-9j, 6), shortest(2, 6 + 1e-9j)]).imag / 1e-9
    assert [prices["mass"], prices["payload_mass"]] == pytest.approx(slopes, rel=0.05)


@pytest.mark.parametrize(
    "slow",
    [
        JointLimit("velocity", np.array([-0.5]), np.array([0.5])),
        Keep(lambda s: s.velocity, most=0.5),
    ],
    ids=["joint limit", "formula"],
)
def test_each_phase_has_its_own_constraints(plan_phases, slow):
    slide = Robot.from_urdf(cartesian([1], effort=3000, velocity=2))
    changes = [{}, {"constraints": (slow,)}, {}]
    trajectory = plan_phases(changes, slide, [0], [3], via=[[1], [2]], cost="time")
    assert trajectory.duration == pytest.approx(0.5 + 2 + 0.5, rel=1e-2)
    q, v, _, _ = trajectory.sample(dense_times(trajectory))
    assert v[(q >= 1) & (q <= 2)].max() <= 0.5


@pytest.mark.parametrize("walled", [0, 1])
@pytest.mark.parametrize("via", [[0.6, 0, 0], {"frame": "z_carriage", "position": [0.6, 0, 0]}])
def test_each_phase_has_its_own_scene(plan_phases, walled, via):
    changes = [{"scene": scene_of(WALL if phase == walled else [])} for phase in range(2)]
    trajectory = plan_phases(changes, gantry(), [0, 0, 0], [0, 0, 0.1], via=[via])
    q = executed(trajectory)(dense_times(trajectory, 200))
    legs = np.split(q, [q[:, 0].argmax()])
    gaps = [np.linalg.norm(p - p.clip([0.25, -0.2, -1], [0.3, 0.1, 1]), axis=1).min() for p in legs]
    assert gaps[walled] > 0.05 > gaps[1 - walled]
    assert trajectory.certificate["clearance"] == pytest.approx(gaps[walled] - 0.05, abs=1e-3)


def test_a_scene_between_two_poses_is_heeded(plan_phases):
    there, back = ({"frame": "z_carriage", "position": [x, 0, 0]} for x in (0.6, 0.1))
    changes = [{}, {"scene": scene_of(WALL)}]
    trajectory = plan_phases(changes, gantry(), [0, 0, 0], back, via=[there])
    assert trajectory.certificate["clearance"] > 0
    assert abs(trajectory.sample(dense_times(trajectory)).positions[:, 1]).max() > 0.15


def test_the_verifier_uses_each_phases_scene_and_the_whole_motions_time():
    request = {"start": [0, 0, 0], "goal": [0, 0, 0.1], "via": [[0.6, 0, 0]]}
    trajectory, task = plan(gantry(), **request), make_task(gantry(), **request)
    task = replace(task, phases=(task.phases[0], replace(task.phases[1], scene=scene_of(WALL))))
    collision = verify(task, trajectory._spline, Worlds(task), lambda: None).collision
    assert collision.time > trajectory.duration / 2
    assert trajectory.sample(collision.time).positions[0] == pytest.approx(0.35, abs=1e-2)


def test_a_waypoint_is_free_in_both_its_scenes(plan_phases):
    with refused("via point 1", status=Status.GOAL_IN_COLLISION):
        changes = [{}, {"scene": scene_of(WALL)}]
        plan_phases(changes, gantry(), [0, 0, 0], [0, 0, 0.1], via=[[0.27, 0, 0]])


@dataclass(frozen=True, eq=False)
class Ball(Goal):
    """A new kind of goal, of which the planner knows nothing but its bound."""

    frame: str
    centre: tuple
    radius: float

    def bound(self, state):
        gap = state.frame(self.frame).position - self.centre
        return Bound(gap @ gap, most=self.radius**2)


def test_a_new_kind_of_goal_is_met_where_that_costs_least():
    slides = Robot.from_urdf(cartesian([1e-3, 1]))
    ball = Ball("y_carriage", (1.2, 1.6, 0), 0.5)
    trajectory = plan(slides, [0, 0], ball, cost="acceleration", duration=2)
    assert trajectory.sample(2).positions == pytest.approx([0.9, 1.2], abs=2e-3)


def test_a_new_kind_of_goal_serves_as_a_via_point_and_may_be_out_of_reach():
    arm, ball = Robot.from_urdf(two_link()), Ball("tool", (0.2, 0, 0.6), 0.1)
    trajectory = plan(arm, [0, 0.3], [0.2, 0.5], via=[ball])
    tips = [arm.frame_pose(q, "tool").translation for q in trajectory.sample(trajectory.times)[0]]
    assert np.linalg.norm(np.subtract(tips, ball.centre), axis=1).min() == pytest.approx(0.1, 0.02)
    with refused("out of reach", status=Status.GOAL_OUT_OF_REACH):
        plan(arm, [0, 0.3], Ball("tool", (0, 0, 1.2), 0.1))


def test_waypoints_are_named_by_their_steps():
    task = make_task(gantry(), [0, 0, 0], [0, 0, 0.1], via=[[0.1, 0, 0], [0.2, 0, 0]])
    phases = (replace(one, step=step) for one, step in zip(task.phases, [0, 1, 1], strict=True))
    names = map(replace(task, phases=tuple(phases)).waypoint_name, range(1, 4))
    assert list(names) == ["the goal of step 1", "a point along step 2", "the goal of step 2"]
