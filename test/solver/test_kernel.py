"""The compiled kernel against Pinocchio, and the program's derivatives against differences."""

import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np
import pinocchio as pin
import pytest
from differences import assert_close, assert_exact_derivatives, slopes
from robots import cartesian, collision, random_tree, two_link

from riem_planner import Keep, plan
from riem_planner.compiler import Kernel
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.costs.acceleration import Acceleration
from riem_planner.costs.covariant import Covariant
from riem_planner.costs.covariant_power import CovariantPower
from riem_planner.costs.default import FrictionlessAcceleration
from riem_planner.costs.jerk import Jerk
from riem_planner.costs.kinetic import Kinetic
from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.costs.torque import Torque
from riem_planner.costs.users import UserCost, UserTerminalCost
from riem_planner.curves.spline import Spline
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.lanes import LANES
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.signals.bound import Bound
from riem_planner.signals.measured import Measurements
from riem_planner.signals.numbers import FUNCTIONS
from riem_planner.signals.symbols import symbolic_state
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program
from riem_planner.task import Phase

TREES = [(seed, 1 + seed % 7, seed % 3 == 0) for seed in range(9)] + [(20, 14, True)]


def tree_robot(seed, joints, mimic):
    payload = {"frame": "tool", "mass": 0.7, "com": [0.01, 0.02, 0.05]}
    text = random_tree(seed, joints, mimic)
    return Robot.from_urdf(text, armature={"joint0": 0.3}, payload=payload)


def every_term(robot, *more, terminal=None):
    joints = len(robot.joint_names)
    costs = (
        Covariant(0.7),
        Acceleration(1.3),
        FrictionlessAcceleration(0.6),
        Kinetic(2.1),
        Time(0.4),
    )
    costs += Torque(np.linspace(0.1, 0.5, joints)), CovariantPower(exponent=1.5, weight=0.02)
    return Objective(robot, (*costs, *more), terminal)


def of_frames(state):
    tool, first = state.frame("tool"), state.frame("joint0")
    return [
        *(*tool.position, *tool.velocity, *tool.acceleration, *tool.rotation.flat),
        *(*tool.angular_velocity, *tool.angular_acceleration, *first.point([0.1, 0.2, -0.3])),
    ]


def by_pinocchio(robot, state):
    """γ of `every_term`, spelled out, and then `of_frames`."""
    q, v, a = state.T
    u = robot.inverse_dynamics(q, v, a) - robot.friction * np.sign(v)
    mass, moving = robot.mass_matrix(q), u - robot.gravity_torque(q)
    norm, rigid = u @ np.linalg.solve(mass, u), moving - robot.damping * v
    cost = (
        0.7 * norm / 2
        + 1.3 * moving @ np.linalg.solve(mass, moving) / 2
        + 0.6 * rigid @ np.linalg.solve(mass, rigid) / 2
        + 2.1 * v @ mass @ v / 2
        + np.linspace(0.1, 0.5, len(q)) @ u**2 / 2
        + 0.02 * norm**1.5
        + 0.4
    )
    pose, twist = robot.frame_pose(q, "tool"), robot.frame_jacobian(q, "tool") @ v
    point = robot.frame_pose(q, "joint0").act(np.array([0.1, 0.2, -0.3]))
    data, spread = robot.model.createData(), robot.coupling
    pin.forwardKinematics(robot.model, data, spread @ q + robot.offset, spread @ v, spread @ a)
    change = pin.getFrameClassicalAcceleration(
        robot.model, data, robot.frame_id("tool"), pin.LOCAL_WORLD_ALIGNED
    ).vector
    frame = pose.translation, twist[:3], change[:3], pose.rotation.ravel(), twist[3:], change[3:]
    return np.concatenate([[cost], *frame, point])


def evaluator_of(robot):
    formulas = Formulas(robot, every_term(robot).formula, of_frames(symbolic_state(robot)))
    return Evaluator(robot, formulas)


@pytest.mark.parametrize(("seed", "joints", "mimic"), TREES)
def test_kernel_equals_pinocchio_on_random_trees(seed, joints, mimic):
    robot, random = tree_robot(seed, joints, mimic), np.random.default_rng(seed)
    states, evaluator = random.uniform(-1.5, 1.5, (LANES + 1, joints, 3)), evaluator_of(robot)
    values = np.column_stack(evaluator.values(states))
    expected = [by_pinocchio(robot, state) for state in states]
    np.testing.assert_allclose(values, expected, rtol=1e-11, atol=1e-11)
    measured = Measurements(robot, *states.transpose(2, 0, 1).copy())
    formulas = measured.evaluate(lambda state: [every_term(robot).rate(state), *of_frames(state)])
    np.testing.assert_allclose(formulas, expected, rtol=1e-11, atol=1e-11)
    state, multipliers = states[seed % len(states)], 300 * random.normal(size=values.shape[1] - 1)
    assert_exact_derivatives(evaluator, state, multipliers, partial(by_pinocchio, robot))


def test_kernel_keeps_its_digits_after_many_turns():
    """Its sine and cosine are series, which are worst at the odd multiples of π/2."""
    robot, states = tree_robot(2, 3, False), np.ones((4, 3, 3))
    states[..., 0] = np.outer([np.pi / 2, -3 * np.pi / 2, 44.0, -1001 * np.pi / 2], robot.angular)
    for found, state in zip(
        np.column_stack(evaluator_of(robot).values(states)), states, strict=True
    ):
        assert_close(found, by_pinocchio(robot, state), 1e-11)


@pytest.mark.parametrize("name", [*FUNCTIONS, "sqrt", "reciprocal", "square", "power"])
def test_each_function_of_a_formula_equals_numpys(name):
    function = getattr(np, name) if name != "power" else lambda x: x**x + 2**x - x**-2.5
    robot, state = Robot.from_urdf(cartesian([1, 2])), np.array([[0.3, 0.5, 0], [0.4, 0.2, 0]])

    def formula(q, v):
        return function(q[0] * v[1] + q[1] / v[0]) * v[1] - q[0]

    symbols = symbolic_state(robot)
    evaluator = Evaluator(robot, Formulas(robot, formula(symbols.position, symbols.velocity)))
    assert evaluator.values(state[None])[0] == pytest.approx(formula(*state.T[:2]), rel=1e-14)
    assert_exact_derivatives(
        evaluator, state, np.zeros(0), lambda x: np.r_[formula(*x.T[:2])], 2e-4
    )


@dataclass(frozen=True, eq=False)
class InSlab(Goal):
    def bound(self, state):
        x, y, z = state.frame("tool").position
        return Bound([x * y, z, y], [-1, -np.inf, 0.2], [1, 3, 0.2])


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
        robot,
        Jerk(np.array([0.1, 0.0, 0.3])),
        UserCost(lambda q, v, u: np.sum(np.cos(q) * u * v) + np.sqrt(1 + u @ u), 3.0),
        terminal=UserTerminalCost(lambda q, v: 50 * np.exp(q[0] * v[0]) + q @ q),
    )
    limits = Limits(*np.outer([-2, 2, 3, 9, 50, 80, 900], np.ones(joints)))
    goals = {len(stops) - 1: PoseGoal("tool", at_goal.translation + 0.1, np.eye(3))}
    phases = (Phase(robot, Goal(), constraints=(ToolSpeed("tool", 2.0),)),)
    if len(stops) > 2:
        power = Keep(lambda s: [s.torque @ s.velocity, s.frame("tool").acceleration[1]], most=9)
        slow = JointLimit("velocity", -np.ones(joints), np.ones(joints))
        loaded = robot.with_payload({"frame": "tool", "mass": 2})
        phases += Phase(loaded, Goal(), constraints=(power, slow)), Phase(robot, Goal())
        waypoints[1, :, 0], goals[1] = np.nan, InSlab()
    stopping = tuple(StopLimit(j, sign, 9 * sign, 30.0, 90.0) for j in (0, 2) for sign in (1, -1))
    problem = Problem(
        phases, terms, waypoints, duration, limits, goals, np.ones(joints), stops=stopping
    )
    program = Program(problem, spline)
    x = program.unknowns.initial
    np.testing.assert_allclose(program.unknowns.spline(x).knots, knots, atol=1e-14)
    z, stiffness = random.uniform(0, 20, (2, len(program.weights)))
    y = random.normal(size=len(program.evaluate(x)[2])) * 100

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
    newton = hessian + jacobian[1:].T @ (
        np.r_[stiffness, np.full(len(y), 7.0)][:, None] * jacobian[1:]
    )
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
