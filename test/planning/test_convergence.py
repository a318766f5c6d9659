"""Feasible requests at the edges of what the solver can represent."""

from dataclasses import replace

import numpy as np
import pytest
from arms import arm, joint_names, urdf_path
from plan_checker import faults
from random_requests import Case
from robots import cartesian

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.planning import effort
from riem_planner.solver.kernel import skyline
from riem_planner.solver.program import Program
from riem_planner.solver.settings import DEFAULT_SETTINGS

SMOOTH = {"acceleration": 8.0, "jerk": 200.0}
BENT = [0.3, 0.9, 0.1, 0.0]


def checked_plan(name, rates, **request):
    """The plan, once the benchmark's own checker has passed it."""
    case = Case(name, rates, request, None)
    trajectory = plan(case.robot, **request)
    assert faults(case, trajectory.to_dict()["points"]) == []
    return trajectory


def is_optimal(trajectory):
    return not any("the plan is safe, but" in warning for warning in trajectory.warnings)


def slides(count, **limits):
    """A robot of slides x, y, … with these limits, and more force than they can use."""
    entry = {f"has_{kind}_limits": True for kind in limits}
    entry |= {f"max_{kind}": limit for kind, limit in limits.items()}
    urdf = cartesian([1.0] * count, effort=1e4, velocity=50.0)
    names = Robot.from_urdf(urdf).joint_names
    return Robot.from_urdf(urdf, limits={"joint_limits": dict.fromkeys(names, entry)})


def slow_tour():
    """Through three via points at 5 cm/s, and the time of the straight lines between them."""
    points = [
        [1.7, 1.2, 0.2, 2.6],
        [0.2, 1.1, 0.2, 1.3],
        [1.1, 0.8, 0.15, 0.2],
        [0.6, 1.0, 0.2, 0.8],
    ]
    points.append([0.8, 1.5, 0.1, 2.0])
    tool = [arm("scara").frame_pose(point, "tool").translation for point in points]
    request = {"start": points[0], "via": points[1:-1], "goal": points[-1], "cost": "time"}
    request["tool_speed"] = {"frame": "tool", "limit": 0.05}
    return request, np.linalg.norm(np.diff(tool, axis=0), axis=1).sum() / 0.05


def test_via_points_under_a_tool_speed_limit_take_the_time_of_straight_lines():
    request, straight = slow_tour()
    trajectory = checked_plan("scara", {}, **request)
    assert straight < trajectory.duration < 1.01 * straight and is_optimal(trajectory)


def test_a_plan_that_settles_for_less_is_safe_and_reports_its_error(monkeypatch):
    request, straight = slow_tour()
    thorough = checked_plan("scara", {}, **request)
    monkeypatch.setattr(effort, "easy_work", lambda *_: 1.0)
    rough = checked_plan("scara", {}, **request)
    assert len(rough.times) < len(thorough.times) / 2
    assert 0 < rough.duration - straight < 2 * rough.certificate["cost_error"] < 0.3 * straight


def test_a_longer_budget_or_more_starts_allow_more_work():
    task = plan(arm("scara"), BENT, BENT)._task
    assert effort.easy_work(replace(task, time_budget=1.0)) == DEFAULT_SETTINGS.easy_work
    more = replace(task, time_budget=120.0, starts=3)
    assert effort.easy_work(more) == 6 * DEFAULT_SETTINGS.easy_work


def test_the_newton_matrix_grows_linearly_with_the_segments_between_via_points():
    trajectory = plan(arm("scara"), BENT, [1, 0, 0.1, 1], via=[[0, 0, 0.2, 0], [1, 1, 0.1, 0]])
    entries = []
    for pieces in (4, 40):
        spline = trajectory._spline.divided(np.linspace(0, 1, pieces + 1))
        program = Program(trajectory._memory.problem, spline)
        first, offsets = np.empty((2, program.size + -program.size % 4), np.int64)
        entries.append(skyline.profile(program.unknowns.layout, first, offsets))
    assert entries[1] < 11 * entries[0]


@pytest.mark.parametrize("inside", [0.0, 1e-9, 2e-6, 1e-4])
def test_via_points_on_a_stop(inside):
    stop = arm("palletiser").limits.upper[1] - inside
    via = [[0.92, stop, -0.08, -1.69], [1.3, stop, 0.26, -0.91]]
    start, goal = [1.16, 0.58, -0.19, -2.32], [-2.62, stop, 0.08, -0.67]
    assert is_optimal(checked_plan("palletiser", {}, start=start, via=via, goal=goal))


@pytest.mark.parametrize("rates", [{}, SMOOTH])
@pytest.mark.parametrize("cost", ["time", "acceleration"])
def test_a_drift_at_the_goal_is_stopped(rates, cost):
    drift = [1.3e-4, -1.7e-4, 1.3e-4, -0.5e-4]
    request = {"start": BENT, "goal": BENT, "start_velocity": drift, "cost": cost}
    trajectory = checked_plan("scara", rates, **request)
    assert 1e-3 <= trajectory.duration < 0.02 and is_optimal(trajectory)
    assert trajectory.certificate["iterations"] < 200


@pytest.mark.parametrize("size", [1e-9, 1e-7, 1e-5])
def test_a_tiny_move(size):
    goal = np.add(BENT, size * np.array([1, -0.5, -0.5, -0.9])).tolist()
    trajectory = checked_plan("scara", SMOOTH, start=BENT, goal=goal, cost="acceleration")
    assert trajectory.sample(trajectory.duration)[0] == pytest.approx(goal, abs=1e-13)
    assert trajectory.certificate["iterations"] < 200


def along_a_curve(count, decimals=16):
    along = np.linspace(0, 1, count + 2)
    points = np.c_[0.8 * along, 0.3 * along + 0.05 * np.sin(np.pi * along)].round(decimals)
    return plan(slides(2, velocity=3.0, acceleration=4.0), points[0], points[-1], via=points[1:-1])


def test_the_number_of_points_on_a_smooth_curve_hardly_matters():
    few, many = along_a_curve(30), along_a_curve(150)
    assert many.duration == pytest.approx(few.duration, rel=0.01)
    assert many.certificate["iterations"] < 100
    assert not any("rounded" in warning for warning in many.warnings)


def test_rounded_via_points_get_a_warning_where_that_slows_the_motion():
    assert any("rounded to 3 decimals" in warning for warning in along_a_curve(100, 3).warnings)
    for harmless in (along_a_curve(100, 7), along_a_curve(9, 3)):
        assert not any("rounded" in warning for warning in harmless.warnings)


def test_a_target_outside_its_range_by_rounding_moves_to_the_end_of_the_range():
    robot = Robot.from_urdf(urdf_path("scara"), joints=joint_names("scara"))
    upper = robot.limits.upper[0]
    trajectory = plan(robot, BENT, [upper + 3e-6, 0, 0.1, 0], via=[[upper + 5e-4, 0.5, 0.1, 0]])
    assert trajectory.sample(trajectory.duration)[0][0] == upper
    moved = [warning for warning in trajectory.warnings if "outside its range" in warning]
    assert [warning.partition(" has ")[0] for warning in moved] == ["via point 1", "the goal"]
    for goal in ([upper + 2e-3, 0, 0.1, 0], [0, 0, robot.limits.upper[2] + 5e-4, 0]):
        with pytest.raises(PlannerError) as caught:
            plan(robot, BENT, goal)
        assert caught.value.status == Status.GOAL_OUT_OF_RANGE


RAMP = {"velocity": 1.5, "acceleration": 6.0, "jerk": 20.0}


@pytest.mark.parametrize("room", [0.0, 1e-8, 1e-5, 1e-3])
def test_a_start_on_the_last_jerk_ramp(room):
    """0.2 s of ramp, a cruise, and 2 √(v/j) of braking."""
    start = {"start_velocity": [1.1 - room], "start_acceleration": [4]}
    trajectory = plan(slides(1, **RAMP), [0.1], [1.5], **start, cost="time")
    braking, ramp = 2 * np.sqrt(1.5 / 20), 1.1 * 0.2 + 2 * 0.2**2 - 20 * 0.2**3 / 6
    fastest = 0.2 + (1.4 - ramp - 0.75 * braking) / 1.5 + braking
    assert trajectory.duration == pytest.approx(fastest, rel=2e-3)
    _, v, a, _ = trajectory.sample(times := np.linspace(0, trajectory.duration, 4001))
    assert (v[0], a[0]) == (1.1 - room, 4) and v.max() <= 1.5 * (1 + 1e-8)
    assert abs(np.diff(a[:, 0]) / np.diff(times)).max() <= 20 * (1 + 1e-7)


def test_two_joints_on_ramps_of_different_lengths_in_a_given_time():
    start = {"start_velocity": [1.1, -1.4], "start_acceleration": [4, -2]}
    trajectory = plan(slides(2, **RAMP), [0, 0], [1, -1], **start, duration=1.5, cost="jerk")
    _, v, _, _ = trajectory.sample(np.linspace(0, 1.5, 3001))
    assert trajectory.duration == 1.5 and abs(v).max() <= 1.5 * (1 + 1e-8)


def test_a_start_that_must_overshoot_its_speed_limit():
    robot, move = slides(1, **RAMP), {"start": [0.1], "goal": [1.5], "start_acceleration": [4]}
    slightly = plan(robot, **move, start_velocity=[1.105])
    assert any("just outside a limit" in warning for warning in slightly.warnings)
    assert slightly.sample(np.linspace(0, slightly.duration, 2001))[1].max() <= 1.505 + 1e-7
    with pytest.raises(PlannerError, match=r"stop accelerating below 1\.6 m/s") as caught:
        plan(robot, **move, start_velocity=[1.2])
    assert caught.value.status == Status.START_OUT_OF_RANGE
