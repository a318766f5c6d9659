"""The strong form: Pontryagin's conditions as a boundary-value problem, with explicit tensors.

With λ = M⁻¹ξ, D/dt the covariant derivative and d the viscous friction:

    dq/dt = ζ                     Dζ/dt = M⁻¹(u − g − d ζ)            ξ = M ∂γ/∂u
    Dξ/dt = ∂γ/∂ζ + d λ − ρ       (Dρ/dt)_j = R^i_klj ζ^k ζ^l ξ_i + (∇²V λ + ∂γ/∂q + friction)_j

It shares no derivative with the weak form, so the two check each other. Collocation converges only
from a good guess, which the weak solution supplies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_bvp

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.signals.symbols import as_square, summands
from riem_planner.solver.costates import Adjoint
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.problem import Problem

TOLERANCE = 1e-6
_MOST_NODES = 5000
_TENSORS = (
    *("mass_matrix", "inverse_mass_matrix", "christoffel"),
    *("riemann", "gravity_torque", "potential_hessian"),
)


@dataclass(frozen=True)
class StrongSolution:
    """`adjoint` is as the weak form's; `residual` is that of the equations, relative."""

    spline: Spline
    adjoint: Callable[[Array], Array]
    hamiltonians: Array
    residual: float


class _Weights(NamedTuple):
    """γ = time + ½ Σ weight · norm, over the three norms, + ½ Σ torque · u².

    Attributes:
        complete: whether that is all of γ.
    """

    time: float
    covariant: float
    acceleration: float
    kinetic: float
    torque: Array
    complete: bool


def _weights(problem: Problem) -> _Weights:
    """Read off the recorded cost."""
    norms = dict.fromkeys(("covariant_norm", "acceleration_norm", "kinetic_norm"), 0.0)
    time, torque, complete = 0.0, np.zeros(problem.joints), problem.objective.jerk is None
    for factor, part in summands(problem.objective.formula):
        if part.operation == "constant":
            time += factor * part.datum
        elif part.operation == "signal" and part.datum.kind in norms:
            norms[part.datum.kind] += 2 * factor
        elif (square := as_square(part)) and square[1].kind == "torque":
            torque[square[1].index] += 2 * factor * square[0]
        else:
            complete = False
    covariant, acceleration, kinetic = norms.values()
    return _Weights(time, covariant, acceleration, kinetic, torque, complete)


class PontryaginEquations:
    """The right-hand sides at many states (q, ζ, ξ, ρ), of the shape [4, state, joint]."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._weights = problem, _weights(problem)
        # Most columns of a difference Jacobian leave q as it is.
        self._tensors = lru_cache(maxsize=4)(self._compute_tensors)

    def _compute_tensors(self, positions: bytes) -> list[Array]:
        rows = np.frombuffer(positions).reshape(-1, self._problem.joints)
        points = [self._problem.robot.geometry(q) for q in rows]
        return [np.array([getattr(point, name) for point in points]) for name in _TENSORS]

    def turning(self, q: Array, vector: Array, covector: Array) -> Array:
        """[state, j] = Γ^k_jl vector^l covector_k."""
        symbols = self._tensors(q.tobytes())[2]
        return np.asarray(np.einsum("tkjl,tl,tk->tj", symbols, vector, covector))

    def __call__(self, state: Array) -> tuple[Array, Array]:
        """The time derivative of the state's components, and H."""
        q, zeta, xi, rho = state
        mass, inverse, symbols, riemann, gravity, hessian = self._tensors(q.tobytes())
        w, damping = self._weights, self._problem.robot.damping
        control = (w.covariant + w.acceleration) * np.eye(len(damping)) + mass * w.torque
        u = np.linalg.solve(control, (xi + w.acceleration * gravity)[..., None])[..., 0]
        raised, moving, momentum = (
            _times(inverse, xi),
            _times(inverse, u - gravity),
            _times(mass, zeta),
        )
        acceleration = moving - _times(inverse, damping * zeta)
        by_position = (
            self.turning(q, w.torque * u, u)
            - self.turning(q, zeta, damping * raised)
            - self.turning(q, raised, damping * zeta)
            + _times(hessian, raised - w.acceleration * moving)
            + np.einsum("tiklj,tk,tl,ti->tj", riemann, zeta, zeta, xi)
        )
        rates = [
            zeta,
            acceleration - np.einsum("tjik,ti,tk->tj", symbols, zeta, zeta),
            w.kinetic * momentum + damping * raised - rho + self.turning(q, zeta, xi),
            by_position + self.turning(q, zeta, rho),
        ]
        twice_gamma = (
            u * (w.covariant * _times(inverse, u) + w.torque * u)
            + w.acceleration * (u - gravity) * moving
            + w.kinetic * zeta * momentum
        )
        return np.array(rates), (rho * zeta + xi * acceleration - twice_gamma / 2).sum(1) - w.time


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def check_supported(problem: Problem) -> None:
    """Refuse what the equations above do not cover."""
    weights = _weights(problem)
    obstacles = {
        "via points": len(problem.waypoints) > 2,
        "a pose that leaves the joints a choice": bool(problem.goals),
        "given end accelerations (the default motion has them, and so have limits on jerk and "
        "torque rate)": not np.isnan(problem.waypoints[..., 2]).all(),
        "this cost": not weights.complete
        or not (weights.covariant or weights.acceleration or weights.torque.all()),
    }
    for what, present in obstacles.items():
        if present:
            raise PlannerError(
                f"the strong form cannot handle {what}. It takes covariant, acceleration or "
                "torque, with kinetic and time added at will. Use method: weak."
            )


def solve(problem: Problem, guess: Adjoint, watch: Callable[[], None]) -> StrongSolution:
    """Polish a weak solution. The unknowns are scaled to their sizes in it, and time to 0…1."""
    equations, seed, joints = PontryaginEquations(problem), guess.spline, problem.joints
    at_end = problem.terms.terminal
    terminal = None if at_end is None else Evaluator(problem.robot, at_end)
    times = seed.divided(np.linspace(0, 1, 5)).times
    q, zeta, (by_q, xi, _) = seed(times), seed(times, 1), np.moveaxis(guess(times), 2, 0)
    initial = np.array([q, zeta, xi, by_q - equations.turning(q, zeta, xi)])
    sizes = np.maximum(abs(initial).max(axis=(1, 2), keepdims=True), 1e-9)
    sizes[0] = 1.0
    power = float(sizes[1:3].prod()) / seed.duration

    def unscaled(y: Array) -> Array:
        return np.asarray(y.reshape(4, joints, -1).transpose(0, 2, 1) * sizes)

    def scaled(state: Array) -> Array:
        return np.asarray((state / sizes).transpose(0, 2, 1).reshape(4 * joints, -1))

    def rates(_: Array, y: Array, stretch: Array) -> Array:
        watch()
        return np.asarray(scaled(equations(unscaled(y))[0]) * seed.duration * stretch)

    def boundary(first: Array, last: Array, stretch: Array) -> Array:
        start, end = unscaled(first), unscaled(last)
        slopes = np.array([end[3] + equations.turning(*end[:3]), end[2]])[:, 0]
        if terminal is not None:
            terminal.values(np.stack([end[0], end[1], 0 * end[0]], axis=2))
            slopes += terminal.derivatives().gradient.reshape(joints, 3).T[:2]
        given = problem.waypoints[:, :, :2].transpose(0, 2, 1)
        misses = (np.array([start[:2, 0], end[:2, 0]]) - given) / sizes[:2, 0]
        misses[1] = np.where(np.isnan(given[1]), slopes / sizes[:1:-1, 0], misses[1])
        return np.append(misses, stretch - 1 if problem.duration else equations(end)[1] / power)

    found = solve_bvp(
        *(rates, boundary, times / seed.duration, scaled(initial), [1.0]),
        tol=TOLERANCE,
        bc_tol=1e-10,
        max_nodes=_MOST_NODES,
    )
    if not found.success:
        raise PlannerError(
            f"the strong form did not converge: {found.message} A limit may be active, which it "
            "cannot handle. Use method: weak.",
            Status.NOT_CONVERGED,
        )
    duration, state = problem.duration or seed.duration * found.p[0], unscaled(found.y)
    derivative, hamiltonians = equations(state)
    knots = np.stack([state[0], state[1], derivative[1]], axis=2)
    knots[[0, -1]] = np.where(np.isnan(problem.waypoints), knots[[0, -1]], problem.waypoints)

    def adjoint(t: Array) -> Array:
        q, zeta, xi, rho = unscaled(found.sol(t / duration))
        return np.stack([rho + equations.turning(q, zeta, xi), xi, 0 * xi], axis=2)

    spline = Spline(found.x * duration, knots, np.array([0, len(knots) - 1]))
    return StrongSolution(spline, adjoint, hamiltonians, float(found.rms_residuals.max()))
