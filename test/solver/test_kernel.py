"""The compiled kernel against Pinocchio, and the program's derivatives against differences."""

import subprocess
import sys
from collections import defaultdict

import numba
import numpy as np
import pytest
from robots import cartesian, collision, random_tree, two_link

from riem_planner import plan
from riem_planner.compiler import Kernel
from riem_planner.curves.spline import Spline
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.solver.kernel import running_cost
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program
from riem_planner.task import Objective, Pose, ToolSpeed

TREES = [(seed, 1 + seed % 7, seed % 3 == 0) for seed in range(9)] + [(20, 14, True)]


def tree_robot(seed, joints, mimic):
    payload = {"frame": "tool", "mass": 0.7, "com": [0.01, 0.02, 0.05]}
    text = random_tree(seed, joints, mimic)
    return Robot.from_urdf(text, armature={"joint0": 0.3}, payload=payload)


def every_term(joints, **more):
    return Objective(
        covariant=0.7,
        acceleration=1.3,
        frictionless=joints % 2 == 1,
        kinetic=2.1,
        time=0.4,
        torque=np.linspace(0.1, 0.5, joints),
        covariant_power=(0.02, 1.5),
        **more,
    )


def by_pinocchio(robot, terms, state):
    """γ, the torques, and half the tool's squared speed."""
    q, v, a = state.T
    u = robot.inverse_dynamics(q, v, a) - robot.friction * np.sign(v)
    mass, moving = (
        robot.mass_matrix(q),
        u - robot.gravity_torque(q) - terms.frictionless * robot.damping * v,
    )
    norm, tool = u @ np.linalg.solve(mass, u), robot.frame_jacobian(q, "tool")[:3] @ v
    cost = (
        terms.covariant * norm / 2
        + terms.acceleration * moving @ np.linalg.solve(mass, moving) / 2
        + terms.kinetic * v @ mass @ v / 2
        + terms.torque @ u**2 / 2
        + terms.covariant_power[0] * norm ** terms.covariant_power[1]
        + terms.time
    )
    return np.r_[cost, u, tool @ tool / 2]


def slopes(function, x, step=2e-3):
    """[…, i]: differences of sixth order."""
    columns = []
    for unit in np.eye(x.size).reshape(-1, *x.shape):
        gaps = [function(x + k * step * unit) - function(x - k * step * unit) for k in (1, 2, 3)]
        columns.append((45 * gaps[0] - 9 * gaps[1] + gaps[2]) / (60 * step))
    return np.stack(columns, axis=-1)


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


def run_kernel(problem, states, multipliers):
    n = problem.joints
    shapes = (1,), (n + 1,), (n, 3), (n + 1, n, 3), (n, n, 9)
    cost, outputs, *derivatives = (np.zeros((1, *shape, LANES)) for shape in shapes)
    arguments = problem.tree, problem.weights, states[None].copy()
    running_cost.evaluate(*arguments, cost, outputs)
    running_cost.differentiate(*arguments, np.ones_like(cost), multipliers[None], *derivatives)
    gradient, jacobian, blocks = (array[0] for array in derivatives)
    slope = np.concatenate([gradient[None], jacobian]).reshape(n + 2, 3 * n, LANES)
    return np.concatenate([cost[0], outputs[0]]), slope, blocks


@pytest.mark.parametrize(("seed", "joints", "mimic"), TREES)
def test_kernel_equals_pinocchio_on_random_trees(seed, joints, mimic):
    robot, terms = tree_robot(seed, joints, mimic), every_term(joints)
    problem = Problem(robot, terms, np.zeros((2, joints, 3)), 1.0, None, {}, ToolSpeed("tool", 1))
    random = np.random.default_rng(seed)
    states = random.uniform(-1.5, 1.5, (joints, 3, LANES))
    multipliers = random.normal(size=(joints + 1, LANES)) * 30
    values, slope, blocks = run_kernel(problem, states, multipliers)
    for lane in range(LANES):
        np.testing.assert_allclose(
            values[:, lane], by_pinocchio(robot, terms, states[..., lane]), rtol=1e-11, atol=1e-11
        )
    lane = seed % LANES
    expected = slopes(lambda state: by_pinocchio(robot, terms, state), states[..., lane])
    for found, row in zip(slope[..., lane], expected, strict=True):
        assert_close(found, row, 1e-9)

    def lagrangian_gradient(state):
        same = np.repeat(state[..., None], LANES, axis=-1)
        return np.r_[1, multipliers[:, lane]] @ run_kernel(problem, same, multipliers)[1][..., 0]

    expected = slopes(lagrangian_gradient, states[..., lane]).reshape(joints, 3, joints, 3)
    lower = np.tril_indices(joints)
    assert_close(
        blocks[..., lane][lower], expected.transpose(0, 2, 1, 3)[lower].reshape(-1, 9), 1e-9
    )


def test_kernel_keeps_its_digits_after_many_turns():
    """Its sine and cosine are series, which are worst at the odd multiples of π/2."""
    robot, terms = tree_robot(2, 3, False), every_term(3)
    problem = Problem(robot, terms, np.zeros((2, 3, 3)), 1.0, None, {}, ToolSpeed("tool", 1))
    states = np.ones((3, 3, LANES))
    states[:, 0] = np.outer(robot.angular, [np.pi / 2, -3 * np.pi / 2, 44.0, -1001 * np.pi / 2])
    values = run_kernel(problem, states, np.zeros((4, LANES)))[0]
    for lane in range(LANES):
        assert_close(values[:, lane], by_pinocchio(robot, terms, states[..., lane]), 1e-11)


@pytest.mark.parametrize("duration", [None, 2.0])
@pytest.mark.parametrize("stops", [[0, 5], [0, 2, 4, 7]])
def test_program_has_exact_derivatives(duration, stops):
    joints, random = 3, np.random.default_rng(1)
    robot = tree_robot(3, joints, True)
    times = np.r_[0, np.cumsum(random.uniform(0.5, 1, stops[-1]))]
    knots = random.uniform(-0.2, 0.2, (len(times), joints, 3))
    spline = Spline(2 * times / times[-1], knots, np.array(stops))
    waypoints = knots[stops].copy()
    waypoints[1:-1, :, 1:] = waypoints[-1, :, 0] = waypoints[-1, 0, 1] = waypoints[-1, :, 2] = (
        np.nan
    )
    at_goal = robot.frame_pose(knots[-1, :, 0], "tool")
    terms = every_term(
        joints,
        jerk=np.array([0.1, 0.0, 0.3]),
        custom=((3.0, lambda q, v, u: np.sum(np.cos(q) * u * v) + np.sqrt(1 + u @ u)),),
        terminal=lambda q, v: 50 * np.exp(q[0] * v[0]) + q @ q,
    )
    limits = Limits(*np.outer([-2, 2, 3, 9, 50, 80, 900], np.ones(joints)))
    poses = {len(stops) - 1: Pose("tool", at_goal.translation, at_goal.rotation)}
    speed, smoothing = ToolSpeed("tool", 2.0), np.ones(joints)
    stopping = tuple(StopLimit(j, sign, 9 * sign, 30.0, 90.0) for j in (0, 2) for sign in (1, -1))
    problem = Problem(
        robot, terms, waypoints, duration, limits, poses, speed, smoothing, stops=stopping
    )
    program = Program(problem, spline)
    x = program.unknowns.initial
    np.testing.assert_allclose(program.unknowns.spline(x).knots, knots, atol=1e-14)
    z, stiffness = random.uniform(0, 20, (2, len(program.weights)))
    y = random.normal(size=6) * 100

    def values(x):
        cost, c, e = program.evaluate(x)
        return np.r_[cost, c, e]

    def gradient(x):
        program.evaluate(x)
        program.linearise(z, stiffness, y, 7.0)
        return program.gradient(z, y)

    jacobian, hessian = slopes(values, x, 2e-4), slopes(gradient, x, 2e-4)
    assert_close(gradient(x), np.r_[1, z, y] @ jacobian, 1e-8)
    step = random.normal(size=len(x))
    assert_close(np.concatenate(program.changes(step)), jacobian[1:] @ step, 1e-8)
    newton = hessian + jacobian[1:].T @ (np.r_[stiffness, np.full(6, 7.0)][:, None] * jacobian[1:])
    # The solver adds its damping to the matrix; undo that by solving with two amounts of it.
    inverses = []
    for damping in (1e8, 2e8):
        assert program.factorise(damping)
        inverses.append(np.array([program.solve(unit) for unit in np.eye(len(x))]))
    once, twice = np.linalg.inv(inverses)
    scale = np.sqrt(np.diag(once))
    assert abs((2 * once - twice - newton) / np.outer(scale, scale)).max() < 1e-8
    assert_close(2 * once - twice, newton, 1e-7)


def test_warming_up_runs_every_kernel_of_the_solver():
    script = """
import gc
from riem_planner.compiler import Kernel
from riem_planner.planning.warm_up import warm_up
warm_up(collisions=False)
kernels = [k.typed for k in gc.get_objects() if isinstance(k, Kernel)]
ours = [k for k in kernels if ".solver." in k.__module__]
print(len(ours) > 10, [k.__name__ for k in ours if not k.signatures])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True []\n"


def test_every_call_of_a_kernel_passes_the_types_of_its_first(monkeypatch):
    """`Kernel` types only its first call, so any other would read memory wrongly."""
    seen = defaultdict(set)

    def typed(kernel, *arguments):
        seen[kernel].add(tuple(map(numba.typeof, arguments)))
        return kernel.run(*arguments)

    monkeypatch.setattr(Kernel, "__call__", typed)
    ball = collision('<sphere radius="0.05"/>', (0.4, 0, 0))
    arm, ends = Robot.from_urdf(two_link(fore=ball)), ([-1, 0], [1, 0])
    pose = {"position": [1, 0, 0], "orientation": [0, 0, 0, 1]}
    sphere = {"type": "sphere", "dimensions": [0.1]}
    scene = [{"id": "ball", "primitives": [sphere], "primitive_poses": [pose]}]
    earlier = plan(arm, *ends, scene=scene)
    plan(arm, *ends, scene=scene, warm_start=earlier).sensitivities()
    plan(arm, *ends, cost="time", via=[[0, 1]], tool_speed={"frame": "tool", "limit": 2})
    plan(arm, *ends, cost="acceleration", duration=1, ignore="limits", method="strong").costates(0)
    plan(
        Robot.from_urdf(cartesian([1])),
        [0],
        "free",
        cost=lambda q, v, u: u @ u + (q[0] - 1) ** 2,
        duration=1,
        starts=3,
    )
    assert len(seen) > 20
    assert [kernel.typed for kernel, kinds in seen.items() if len(kinds) > 1] == []
