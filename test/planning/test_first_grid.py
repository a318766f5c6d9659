"""The short cuts of a brisk move: its first guess, and keeping the grid that it began on."""

from dataclasses import replace

import numpy as np
import pytest
from arms import arm
from robots import two_link

from riem_planner import Robot, plan
from riem_planner.planning import refinement
from riem_planner.planning.seeds import direct
from riem_planner.planning.seeds.cruise import cruise
from riem_planner.solver.interior_point import InteriorPoint
from riem_planner.verification.limits import check_limits

MOVES = np.random.default_rng(0).uniform(-1.2, 1.2, (4, 2, 6))


@pytest.mark.parametrize("cost", [None, "time"])
@pytest.mark.parametrize("size", [1e-3, 0.3, 2.0])
def test_a_cruise_goes_straight_and_just_within_the_limits(monkeypatch, cost, size):
    seeds = []
    monkeypatch.setattr(direct, "cruise", lambda one: seeds.append(cruise(one)) or seeds[-1])
    start, goal = size * MOVES[0]
    task = plan(arm("ur5", smooth=True), start, goal, cost=cost, ignore="collisions")._task
    (seed,) = seeds
    states = seed.states(np.linspace(0, seed.duration, 2001), 4)
    along = (states[..., 0] - start) / (goal - start)
    np.testing.assert_allclose(along, along[:, :1] + 0 * along, atol=1e-9)
    assert (along[0, 0], along[-1, 0]) == (0, 1) and not states[[0, -1], :, 1:3].any()
    limits = task.limits
    used = abs(states[..., 1:]) / np.array([limits.velocity, limits.acceleration, limits.jerk]).T
    assert used.max() <= 0.951 and (cost is None or used.max() > 0.949)
    assert (
        check_limits(replace(task, limits=replace(limits, effort=np.full(6, np.inf))), seed)[2]
        is None
    )


@pytest.mark.parametrize("cost", [None, "time"])
def test_it_leads_to_the_optimum_that_quintics_do(monkeypatch, cost):
    def costs():
        return [
            plan(arm("ur5", smooth=True), *ends, cost=cost, ignore="collisions").cost
            for ends in MOVES
        ]

    from_cruises = costs()
    monkeypatch.setattr(direct, "can_cruise", lambda _: False)
    assert from_cruises == pytest.approx(costs(), rel=2e-3)


def test_a_weak_arm_still_gets_its_first_guess_if_every_solve_fails(monkeypatch):
    weak = Robot.from_urdf(
        two_link(shoulder={"effort": 0.3}, elbow={"effort": 0.3}), gravity=[0, 0, 0]
    )
    optimum = plan(weak, [0, 0], [1, 0.5])
    monkeypatch.setattr(InteriorPoint, "_factorise", lambda _: False)
    trajectory = plan(weak, [0, 0], [1, 0.5])
    assert "safe, but not optimal" in trajectory.warnings[-1] and trajectory.cost > optimum.cost
    assert min(trajectory.certificate["margins"]["effort"]) > 0


def test_a_first_grid_that_is_kept_has_the_error_that_it_reports(monkeypatch):
    def plans():
        return [plan(arm("ur5"), *ends, ignore="collisions") for ends in MOVES]

    quick = plans()
    assert any(len(one._spline.lengths) == 8 for one in quick)
    wanted = refinement.accuracy
    monkeypatch.setattr(refinement, "accuracy", lambda one: replace(wanted(one), grid=1e-6))
    for one, exact in zip(quick, plans(), strict=True):
        assert len(exact._spline.lengths) > 8
        assert one.cost - exact.cost < min(2 * one.certificate["cost_error"], 1e-3 * one.cost)
