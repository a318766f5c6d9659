"""What the solver leaves out or carries over has to change its work, and not its results."""

import sys
from dataclasses import replace

import arms
import numpy as np
import pytest
from robots import collision, random_tree, two_link
from scenes import primitive

from riem_planner import Robot, plan
from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.costs.torque import Torque
from riem_planner.curves.spline import Spline
from riem_planner.goals.goal import Goal
from riem_planner.model.limits import Limits
from riem_planner.planning import refinement
from riem_planner.solver import workspace
from riem_planner.solver.inheritance import inherited
from riem_planner.solver.interior_point import Duals, InteriorPoint
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program
from riem_planner.task import Phase


def program_of(cost, effort, marked=None):
    robot, random = Robot.from_urdf(random_tree(3, 3)), np.random.default_rng(1)
    knots = random.uniform(-0.4, 0.4, (7, 3, 3))
    spline = Spline(np.linspace(0, 3, 7), knots, np.array([0, 6]))
    limits = Limits(*np.outer([-2, 2, 3, 9, np.inf, effort, np.inf], np.ones(3)))
    phases, objective = (Phase(robot, Goal()),), Objective(robot, (cost,))
    problem = Problem(phases, objective, knots[[0, -1]], None, limits, smoothing=np.ones(3))
    return Program(problem, spline if marked is None else spline.split(marked))


def gradient_at(program, x, drift=0.0):
    z, none = np.full(len(program.weights), 0.1), np.zeros(0)
    program.evaluate(x)
    program.linearise(z, z, none, 0.0, drift)
    return program.gradient(z, none)


def test_a_gradient_that_follows_a_step_is_wrong_to_second_order_only():
    program = program_of(Torque(np.ones(3)), 80.0)
    x = program.unknowns.initial
    step = np.random.default_rng(0).normal(size=len(x)) * abs(x)

    def error(length, drift):
        gradient_at(program, x)
        followed = gradient_at(program, x + length * step, drift)
        return abs(followed - gradient_at(program, x + length * step)).max()

    assert error(1e-3, 1.0) / error(1e-4, 1.0) == pytest.approx(100, rel=0.1)
    assert error(1e-3, 1e-4) == 0


def assert_same_step_with_the_dynamics(program, x):
    steps = []
    assert not program._curved
    for program._curved in (False, True):
        gradient = gradient_at(program, x)
        assert program.factorise(100.0)
        steps.append(program.solve(gradient))
    np.testing.assert_allclose(*steps, rtol=1e-9, atol=1e-12)


def test_joints_that_nothing_couples_are_assembled_apart():
    program = program_of(Time(), np.inf)
    assert_same_step_with_the_dynamics(program, program.unknowns.initial)


def test_contacts_couple_them_all_the_same():
    arm = Robot.from_urdf(two_link(fore=collision('<sphere radius="0.05"/>', (0.4, 0, 0))))
    scene = [primitive("ball", "sphere", [0.1], (1, 0, 0))]
    found = plan(arm, [-1, 0], [1, 0], scene=scene, cost="time")._memory
    limits = replace(found.problem.limits, effort=np.full(2, np.inf))
    program = Program(replace(found.problem, limits=limits), found.spline)
    assert_same_step_with_the_dynamics(program, program.unknowns.initial)
    assert program.elements.contacts.any()


def test_inherited_multipliers_stay_with_their_limit_and_their_time():
    marked = np.array([False, True, True, False, True, False])
    coarse, fine = program_of(Time(), np.inf), program_of(Time(), 80.0, marked)

    def field(program, stops):
        """A multiplier for each row that tells its kind, joint and side, and grows with time."""
        rows, source = program.problem.rows, program.source
        times = np.interp(program.segment + rows.along[source], np.arange(len(stops)), stops)
        limit = 1 + rows.kind + 10 * rows.entry + 100 * (rows.scale < 0)
        return limit[source] * (1 + times), times, rows.kind[source]

    stops = np.arange(7.0)
    z = field(coarse, stops)[0]
    wanted, times, kinds = field(fine, np.union1d(stops, stops[:-1][marked] + 0.5))
    got = inherited(Duals(z, z, np.zeros(0)), coarse, marked, fine).z
    shares = np.where(marked.repeat(1 + marked)[fine.segment], 0.5, 1.0)
    shared = (times > 1) & (times < 5) & (kinds < 3)
    np.testing.assert_allclose(got[shared], (wanted * shares)[shared])
    assert (kinds > 3).any() and not got[kinds > 3].any()


def test_they_lead_to_the_same_optimum_in_fewer_steps(monkeypatch):
    arm = Robot.from_urdf(two_link())
    moves = np.random.default_rng(0).uniform(-1, 1, (4, 2, 2))
    with_them = [plan(arm, *ends, cost="time") for ends in moves]
    monkeypatch.setattr(refinement, "inherited", lambda *_: None)
    without = [plan(arm, *ends, cost="time") for ends in moves]
    assert [p.cost for p in with_them] == pytest.approx([p.cost for p in without], rel=1e-3)
    ours, theirs = (
        sum(p.certificate["iterations"] for p in plans) for plans in (with_them, without)
    )
    assert ours < theirs


def test_what_a_spare_workspace_holds_does_not_matter():
    arm = Robot.from_urdf(two_link(fore=collision('<sphere radius="0.05"/>', (0.4, 0, 0))))
    scene = [primitive("ball", "sphere", [0.1], (1, 0, 0))]
    first = plan(arm, [-1, 0], [1, 0], scene=scene)
    costates = first._adjoint(first.times)
    assert workspace.Workspace._spare
    for elements, nodes, scratch in workspace.Workspace._spare.values():
        for array in (*elements, *nodes, *scratch):
            array.fill(np.nan)
    second = plan(arm, [-1, 0], [1, 0], scene=scene)
    assert second.to_dict()["points"] == first.to_dict()["points"]
    np.testing.assert_array_equal(second._adjoint(first.times), costates)


def test_a_workspace_can_be_dropped_after_python_has_cleared_its_module(monkeypatch):
    last, errors = program_of(Time(), 80.0)._workspace, []
    monkeypatch.setattr(sys, "unraisablehook", errors.append)
    with monkeypatch.context() as shutdown:
        for name in [name for name in vars(workspace) if not name.startswith("__")]:
            shutdown.setattr(workspace, name, None)
        del last
    assert not errors


def test_a_pose_s_multipliers_stay_sane_while_the_barrier_falls(monkeypatch):
    largest, search = [], InteriorPoint._search

    def noting(solver, step):
        largest.append(abs(solver.y + step.y).max(initial=0.0) / solver.size)
        return search(solver, step)

    monkeypatch.setattr(InteriorPoint, "_search", noting)
    panda, start = arms.arm("panda", smooth=True), [0, -0.8, 0, -2.3, 0, 1.6, 0.8]
    goal = {"frame": "panda_link8", "position": [0.4, 0.4, 0.3], "rpy": [3.0, 0.2, 0.5]}
    plan(panda, start, goal, cost="time", ignore="collisions")
    assert 0 < max(largest) < 100  # a metre or a radian is worth a few times the whole cost
