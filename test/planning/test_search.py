"""The search's seeds, its budget, and what it returns when it has no optimum."""

import gc
import json

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, integral
from refusals import refused, warned
from robots import two_link
from scenes import box, gantry

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.planning import watch
from riem_planner.planning.seeds import catalogue
from riem_planner.solver.interior_point import InteriorPoint
from riem_planner.solver.program import Program

MOVE = {"start": [-1.2, 0.4], "goal": [0.9, -1.3]}
SWING = MOVE | {"cost": "torque", "duration": 2.0}
ROUND_A_WALL = {
    "start": [-0.5, 0, 0],
    "goal": [0.5, 0, 0],
    "scene": [box("wall", (0, -0.4, -0.4), (0.01, 0.4, 0.4))],
}


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link())


@pytest.fixture
def ends_when(monkeypatch):
    """Keywords by which the budget ends at the first report that meets a condition."""
    now = [0.0]
    monkeypatch.setattr(watch, "clock", lambda: now[0])

    def keywords(condition, late=0.01):
        now[0] = 0.0

        def progress(report):
            if condition(report):
                now[0] = 10 + late

        return {"time_budget": 10, "progress": progress}

    return keywords


def without(monkeypatch, *names):
    """Make these seeds fail, by letting the solver take no step from them."""
    for seed in {*catalogue.FIRST, *catalogue.RESCUES}:
        if seed.name in names:

            def solve(*given, solve=seed.solve):
                with monkeypatch.context() as patched:
                    patched.setattr(InteriorPoint, "run", lambda self, watch: False)
                    return solve(*given)

            monkeypatch.setattr(seed, "solve", solve)


def test_the_certificate_names_the_seed(arm):
    first = plan(arm, **MOVE)
    assert first.certificate["seed"] == "direct"
    assert plan(arm, **MOVE, warm_start=first).certificate["seed"] == "warm_start"
    assert plan(arm, **MOVE, cost="jerk", duration=3).certificate["seed"] == "coarse"
    assert plan(gantry(), **ROUND_A_WALL).certificate["seed"] == "detour"


@pytest.mark.parametrize(
    ("rescue", "request_"),
    [
        ("fine", {}),
        ("fastest", {"cost": "acceleration", "duration": 1.0}),
        ("default_motion", {"cost": "time"}),
        ("halves", {"via": [[0, 0.5]]}),
    ],
)
def test_a_rescue_finds_the_optimum_that_the_first_seeds_miss(arm, monkeypatch, rescue, request_):
    usual, solve = plan(arm, **MOVE, **request_), catalogue.DIRECT.solve
    failing = ["coarse"] if rescue == "fine" else ["coarse", "fine"]
    without(monkeypatch, *failing, "direct")
    broken = catalogue.DIRECT.solve

    def only_for_related_tasks(seeding, spline):
        own = usual._task
        same = (seeding.duration, len(seeding.task.phases)) == (own.duration, len(own.phases))
        same &= (seeding.task.objective is None) == (own.objective is None)
        return (broken if same else solve)(seeding, spline)

    monkeypatch.setattr(catalogue.DIRECT, "solve", only_for_related_tasks)
    rescued = plan(arm, **MOVE, **request_)
    assert rescued.certificate["seed"] == rescue
    assert rescued.cost == pytest.approx(usual.cost, rel=5e-3)


@pytest.mark.parametrize("request_", [{}, {"cost": "time"}, {"cost": "torque", "duration": 2}])
def test_a_safe_seed_is_returned_when_the_solver_gives_up(arm, monkeypatch, request_):
    monkeypatch.setattr(InteriorPoint, "run", lambda self, watch: False)
    trajectory = plan(arm, **MOVE, **request_)
    assert warned(trajectory.warnings, "safe, but not optimal")
    assert_safe(arm, trajectory)
    json.dumps(trajectory.to_dict(), allow_nan=False)
    if "duration" in request_:
        squares = integral(
            trajectory, lambda q, v, a, _: (arm.inverse_dynamics(q, v, a) ** 2).sum()
        )
        assert trajectory.cost == pytest.approx(squares / 2, rel=1e-4)
    with refused("did not converge", status=Status.NOT_CONVERGED):
        trajectory.sensitivities()


def test_the_route_is_returned_when_the_budget_ends_in_its_first_solve(ends_when):
    trajectory = plan(gantry(), **ROUND_A_WALL, **ends_when(lambda report: report.iteration >= 2))
    assert warned(trajectory.warnings, "not optimal:", "time budget of 10 s")
    q = trajectory.sample(dense_times(trajectory)).positions
    assert np.linalg.norm(q - q.clip((0, -0.4, -0.4), (0.01, 0.4, 0.4)), axis=1).min() > 0.05
    assert_safe(gantry(), trajectory)
    assert plan(gantry(), **ROUND_A_WALL, warm_start=trajectory).cost < 0.95 * trajectory.cost


def test_the_first_solution_is_returned_when_the_budget_ends_in_refining_it(arm, ends_when):
    trajectory = plan(arm, **MOVE, **ends_when(lambda report: report.stage == "refining"))
    assert warned(trajectory.warnings, "not optimal")
    assert trajectory.cost == pytest.approx(plan(arm, **MOVE).cost, rel=0.02)


def test_a_solution_that_is_slightly_too_fast_is_slowed_when_the_budget_ends(arm, ends_when):
    request = MOVE | {"cost": "time", "tool_speed": {"frame": "tool", "limit": 0.5}}
    trajectory = plan(arm, **request, **ends_when(lambda report: report.stage == "refining"))
    assert trajectory.duration < 1.1 * plan(arm, **request).duration
    assert trajectory.certificate["margins"]["tool_speed"][0] >= 0


def test_the_best_optimum_so_far_is_returned_when_the_budget_ends_the_starts(arm, ends_when):
    late = ends_when(lambda report: report.iteration >= 300)
    trajectory = plan(arm, **SWING, starts=1000, **late)
    assert trajectory.certificate["iterations"] == 300
    assert warned(trajectory.warnings, "only locally")
    assert trajectory.cost <= plan(arm, **SWING).cost


def test_the_overtime_for_verifying_is_bounded_too(arm, ends_when):
    with refused("time budget of 10 s", status=Status.TIME_BUDGET_SPENT):
        plan(arm, **MOVE, **ends_when(lambda report: report.iteration >= 2, late=1.1))


@pytest.mark.parametrize("status", [Status.CANCELLED, Status.NO_ROUTE, Status.TIME_BUDGET_SPENT])
def test_a_cancel_raises_although_a_plan_is_in_hand(arm, status):
    def progress(report):
        if report.iteration >= 300:
            raise PlannerError("enough", status)

    with refused("enough", status=status):
        plan(arm, **SWING, starts=1000, progress=progress)


def test_many_starts_keep_few_programs_alive(arm):
    alive = []

    def progress(report):
        if report.iteration > 300 * (len(alive) + 1):
            gc.collect()
            alive.append(sum(type(item) is Program for item in gc.get_objects()))

    before = sum(type(item) is Program for item in gc.get_objects())
    plan(arm, **SWING, starts=50, progress=progress)
    assert len(alive) > 1
    assert max(alive) - before < 8
