"""The laws of the optimum: closed forms, the costate equation, invariance, and two methods."""

import numpy as np
import pinocchio as pin
import pytest
from curve_check import assert_safe, integral
from robots import cartesian, joint, link, random_tree, two_link, urdf

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.model.geometry import Geometry

DAMPED = {"extra": '<dynamics damping="0.4"/>'}
MOVE = {"start": [-1.2, 0.4], "goal": [-0.5, 1.1], "duration": 0.9}
MOVING = {**MOVE, "start_velocity": [0.5, -0.8], "goal_velocity": [-0.3, 0.6], "ignore": ["limits"]}
COSTS = [
    "covariant",
    "acceleration",
    "torque",
    {"covariant": 0.2, "acceleration": 1, "kinetic": 30, "torque": [0.5, 4]},
]


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link())


@pytest.fixture(scope="module")
def swing_up(pendulum_urdf):
    robot = Robot.from_urdf(pendulum_urdf)
    request = {"duration": 3.0, "cost": "covariant", "ignore": ["collisions"], "time_budget": 600}
    return [plan(robot, [0, 0], [np.pi, 0], method=m, **request) for m in ("weak", "strong")]


def gap(found, expected):
    return abs(found - expected).max() / abs(np.asarray(expected)).max()


def test_minimum_effort_crane_has_a_linear_force():
    mass, distance, duration = 40.0, 2.0, 3.0
    crane = Robot.from_urdf(cartesian([mass]))
    trajectory = plan(crane, [0], [distance], duration=duration, cost="torque")
    t = np.linspace(0, duration, 31)
    peak = 6 * mass * distance / duration**2
    force = peak * (1 - 2 * t / duration)
    assert gap(trajectory.sample(t).effort[:, 0], force) < 1e-4
    assert trajectory.cost == pytest.approx(peak**2 * duration / 6, rel=1e-8)
    rho, xi, hamiltonian = trajectory.costates(t)
    assert gap(xi[:, 0], mass * force) < 1e-3
    assert gap(rho[:, 0], 2 * mass * peak / duration) < 1e-3
    assert gap(hamiltonian, peak**2 / 2) < 1e-3


def test_swing_up_reaches_the_known_optimum(swing_up):
    for trajectory in swing_up:
        assert trajectory.cost == pytest.approx(21.80, abs=0.005)
        assert min(trajectory.certificate["margins"]["effort"]) > 0


@pytest.mark.parametrize(("method", "tolerance"), [(0, 3e-3), (1, 1e-5)])
def test_costate_is_the_torque_and_hamiltonian_is_constant(swing_up, method, tolerance):
    trajectory, t = swing_up[method], np.linspace(0, 3, 173)
    costates = trajectory.costates(t)
    assert gap(costates.xi, trajectory.sample(t).effort) < tolerance * (1 if method else 10)
    assert np.ptp(costates.hamiltonian) < 10 * tolerance * trajectory.cost / 3
    assert trajectory.certificate["hamiltonian_drift"] < tolerance
    assert trajectory.certificate["costate_residual"] < tolerance


@pytest.mark.parametrize("cost", COSTS, ids=str)
@pytest.mark.parametrize("friction", [None, DAMPED], ids=["free", "damped"])
def test_weak_and_strong_form_agree(cost, friction):
    robot = Robot.from_urdf(two_link(shoulder=friction, elbow=friction))
    weak, strong = (plan(robot, **MOVING, cost=cost, method=m) for m in ("weak", "strong"))
    t = np.linspace(0, 0.9, 41)
    assert 0 <= (weak.cost - strong.cost) / strong.cost + 1e-8 < 1e-4
    assert weak.cost - strong.cost <= weak.certificate["cost_error"]
    assert abs(weak.sample(t).positions - strong.sample(t).positions).max() < 2e-3
    for found, expected in zip(weak.costates(t)[:2], strong.costates(t)[:2], strict=True):
        assert gap(found, expected) < 1e-2


def test_the_forms_agree_on_a_spatial_tree_with_free_ends():
    robot = Robot.from_urdf(random_tree(3, 3, mimic=True))
    request = {
        "start": [0.1, -0.2, 0.3],
        "goal": [0.5, "free", -0.1],
        "goal_velocity": ["free", 0, 0],
        "cost": {"acceleration": 1, "kinetic": 1, "time": 5},
        "terminal_cost": lambda q, v: 3 * (q[1] - 0.4) ** 2 + v[0] ** 2,
        "ignore": ["limits"],
    }
    weak, strong = (plan(robot, **request, method=method) for method in ("weak", "strong"))
    assert weak.cost == pytest.approx(strong.cost, rel=1e-5)
    assert weak.duration == pytest.approx(strong.duration, rel=2e-3)
    assert abs(strong.costates(np.linspace(0, strong.duration, 9)).hamiltonian).max() < 1e-4


def test_strong_form_misses_the_optimum_with_the_curvature_flipped(arm, monkeypatch):
    request = {**MOVING, "goal": [0.8, 2.2], "cost": "acceleration"}
    right = plan(arm, **request, method="strong")
    riemann = Geometry.riemann.func
    monkeypatch.setattr(Geometry, "riemann", property(lambda self: -riemann(self)))
    assert plan(arm, **request, method="strong").cost > right.cost * (1 + 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_fast_form_equals_the_explicit_tensors(seed):
    """M λ̈ + τ_v λ̇ + τ_q λ − Γ u λ = D²ξ/dt² + R ζ ζ ξ + ∇²V λ, for ξ = M λ on any curve."""
    robot = Robot.from_urdf(random_tree(seed, 5)).without_friction()
    q, v, a, raised, rate, bend = np.random.default_rng(seed).uniform(-1, 1, (6, 5))
    order, geometry = robot.coupling, robot.geometry(q)
    data = robot.model.createData()
    slopes = pin.computeRNEADerivatives(robot.model, data, *([q, v, a] @ order.T))
    by_q, by_v = (order.T @ slope @ order for slope in slopes[:2])
    mass, u = geometry.mass_matrix, robot.inverse_dynamics(q, v, a)
    fast = mass @ bend + by_v @ rate + by_q @ raised - u @ (geometry.christoffel @ raised)

    def first_derivative(t):
        curve = q + v * t + a * t**2 / 2, v + a * t
        return robot.covariant_derivative(
            *curve, raised + rate * t + bend * t**2 / 2, rate + bend * t
        )

    near, far = (first_derivative(t) - first_derivative(-t) for t in (1e-3, 2e-3))
    second = robot.covariant_derivative(q, v, first_derivative(0), (8 * near - far) / 12e-3)
    curvature = np.einsum("iklj,k,l,i->j", robot.riemann(q), v, v, mass @ raised)
    others = mass @ second + geometry.potential_hessian @ raised
    assert gap(others + curvature, fast) < 1e-9
    assert gap(others - curvature, fast) > 1e-3


def same_arm_in_other_coordinates(scale, shear):
    """shoulder = scale · x and elbow = y + shear · x, by joints that mimic x."""
    mimic = '<mimic joint="x" multiplier="{}"/>'.format
    wide = {"lower": -20, "upper": 20}
    return Robot.from_urdf(
        urdf(
            *(link(name) for name in ("base", "hub", "knee")),
            link("upper", 3.0, (0.3, 0, 0), (0.002, 0.09, 0.09)),
            link("fore", 1.5, (0.2, 0, 0), (0.001, 0.02, 0.02)),
            joint("x", "base", "hub", **wide),
            joint("scaling", "hub", "upper", extra=mimic(scale - 1), **wide),
            joint("shear", "upper", "knee", xyz=(0.6, 0, 0), extra=mimic(shear), **wide),
            joint("y", "knee", "fore", **wide),
        )
    )


@pytest.mark.parametrize(("scale", "shear"), [(3.0, 0.0), (1.0, 0.8), (0.4, -1.5)])
@pytest.mark.parametrize(
    ("cost", "invariant"),
    [
        ("covariant", True),
        ("acceleration", True),
        ({"acceleration": 1, "kinetic": 20}, True),
        ({"covariant_power": {"exponent": 1.5}}, True),
        ("torque", False),
    ],
    ids=str,
)
def test_invariant_costs_ignore_the_choice_of_coordinates(arm, scale, shear, cost, invariant):
    change, t = np.array([[scale, 0], [shear, 1]]), np.linspace(0, 0.9, 19)
    ends = ("start", "goal", "start_velocity", "goal_velocity")
    changed = MOVING | {key: np.linalg.solve(change, MOVING[key]) for key in ends}
    plain = plan(arm, **MOVING, cost=cost)
    other = plan(same_arm_in_other_coordinates(scale, shear), **changed, cost=cost)
    apart = abs(other.sample(t).positions @ change.T - plain.sample(t).positions).max()
    if invariant:
        assert apart < 1e-3
        assert other.cost == pytest.approx(plain.cost, rel=2e-5)
    else:
        assert apart > 2e-2


@pytest.mark.parametrize("limited", [False, True])
def test_costates_are_the_derivatives_of_the_optimal_cost(arm, limited):
    request = {**MOVING, "cost": "covariant", "ignore": [] if limited else ["limits"]}
    request |= {"velocity_scaling": 0.5} if limited else {}
    trajectory = plan(arm, **request)
    assert not limited or assert_safe(arm, trajectory)["velocity"] > 0.499

    def slope(key, step=0.01):
        units = np.eye(np.size(request[key])).reshape(-1, *np.shape(request[key]))
        costs = [
            [
                plan(arm, **request | {key: (request[key] + s * step * unit).tolist()}).cost
                for s in (1, -1)
            ]
            for unit in units
        ]
        return -np.diff(costs)[:, 0] / (2 * step)

    for end, sign, t in (("start", -1, 0.0), ("goal", 1, 0.9)):
        rho, xi, _ = trajectory.costates(t)
        turning = xi @ (arm.christoffel(request[end]) @ request[f"{end}_velocity"])
        assert gap(sign * (rho + turning), slope(end)) < 1e-2
        assert gap(sign * xi, slope(f"{end}_velocity")) < 1e-2
    assert -trajectory.costates(0.45).hamiltonian == pytest.approx(slope("duration")[0], rel=2e-2)


def test_reported_cost_is_the_integral_of_its_terms(arm):
    cost = {
        **COSTS[3],
        "jerk": [1e-3, 2e-3],
        "time": 2,
        "covariant_power": {"exponent": 2, "weight": 1e-4},
    }
    trajectory = plan(arm, **MOVE, cost=cost)

    def gamma(q, v, a, jerk):
        u, mass = arm.inverse_dynamics(q, v, a), arm.mass_matrix(q)
        moving, norm = u - arm.gravity_torque(q), u @ np.linalg.solve(mass, u)
        squares = 0.2 * norm + moving @ np.linalg.solve(mass, moving) + 30 * v @ mass @ v
        return (squares + u**2 @ [0.5, 4] + jerk**2 @ [1e-3, 2e-3]) / 2 + 2 + 1e-4 * norm**2

    assert trajectory.cost == pytest.approx(integral(trajectory, gamma), rel=1e-6)


def test_strong_form_refuses_what_it_cannot_solve(arm):
    with pytest.raises(PlannerError, match="cannot handle via points"):
        plan(arm, **MOVE, cost="torque", via=[[-1, 0.8]], method="strong")
    with pytest.raises(PlannerError, match="velocity limit of 'shoulder'") as caught:
        plan(arm, **MOVE, cost="acceleration", velocity_scaling=0.35, method="strong")
    assert caught.value.status == Status.NOT_CONVERGED
