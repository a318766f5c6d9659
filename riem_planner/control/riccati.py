"""The neighbouring optimum of a plan, as gains for feedback."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.costs.objective import Objective
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import Robot
from riem_planner.request.costs import read_objective

SPACING, MOST_STEPS = 0.04, 100
LATENESS = 3
"""Periods by which a command may come late."""
_FLAT = 1e-14
_RIGID = 1e8
"""The weight, over the cost's own, that holds the end of a pure neighbouring optimum in place."""


@dataclass(frozen=True)
class Gains:
    """Feedback gains K(t) along a plan.

    From a state that is δx = (δq, δv) off the plan, the best acceleration is a* − K(t) δx.

    With L(q, v, a) = γ(q, v, τ(q, v, a)), the dynamics δq̈ = δa are linear, and the costates'
    share of the second variation, ∂γ/∂u · ∂²τ, is in the Hessian of L. The cost to go is
    ½ δxᵀS δx to second order, where

        −Ṡ = L_xx + Q + AᵀS + SA − Kᵀ L_aa K,        K = L_aa⁻¹ (L_ax + BᵀS).

    With Q = 0 and a fixed end this is the neighbouring optimum itself, which returns to the plan
    only at the end, with gains that grow without bound. A `bandwidth` ω adds
    Q = diag(9ω⁴ L_aa, 3ω² L_aa), which alone would give K = (3ω², 3ω), and ends on those gains.

    Attributes:
        feedback: [time, joint, 2 · joint]: K, in the middle of each step.
        curvature: S at the first time.
    """

    times: Array
    feedback: Array
    curvature: Array
    bandwidth: float

    def at(self, t: float) -> Array:
        """The gain K at a time. Beyond either end it stays as it is there."""
        place = float(np.interp(t, self.times, np.arange(len(self.times))))
        index = min(int(place), len(self.times) - 2)
        before, after = self.feedback[index : index + 2]
        return np.asarray(before + (place - index) * (after - before))


def read_cost(robot: Robot, cost: object) -> Objective:
    """A request's `cost`, if it has a neighbouring optimum with the acceleration as its control."""
    terms = read_objective(robot, cost)
    if terms is None or terms.jerk is not None:
        raise PlannerError("Riccati gains need a cost with no jerk in it, such as covariant.")
    if not terms.bounds_acceleration.all():
        raise PlannerError("Riccati gains need a cost that weighs every joint's torque.")
    return terms


def load_kernels(robot: Robot, terms: Objective) -> None:
    """Compile the kernels that the gains need, or load them, so that no motion waits for that."""
    _hessians(robot, terms, np.zeros((1, len(robot.angular), 3)))


def riccati_gains(
    robot: Robot, reference: Reference, terms: Objective, bandwidth: float = 0.0, steps: int = 0
) -> Gains:
    """Compute the gains, by integrating Riccati's equation back along the reference.

    Each step is exact for the Hessian at its middle.
    """
    n, span = len(robot.joint_names), reference.end - reference.times[0]
    steps = steps or int(np.clip(span / SPACING, 2, MOST_STEPS))
    times = reference.times[0] + (np.arange(steps) + 0.5) * span / steps
    drift, push = np.eye(2 * n, k=n), np.eye(2 * n, n, -n)
    omega, feedback, curvature = bandwidth, [], None
    hessians = _hessians(robot, terms, np.array([np.transpose(reference.state(t)) for t in times]))
    for t, hessian in zip(times[::-1], hessians[::-1], strict=True):
        by_x, mixed, by_a = hessian[:-n, :-n], hessian[-n:, :-n], hessian[-n:, -n:]
        if not np.linalg.eigvalsh(by_a)[0] > _FLAT * abs(hessians[:, -n:, -n:]).max():
            raise PlannerError(
                f"the cost does not resist every acceleration at {t:.3g} s.", Status.NOT_CONVERGED
            )
        if curvature is None:
            steady = [[9 * omega**3, 3 * omega**2], [3 * omega**2, 3 * omega]]
            curvature = np.kron(steady if omega else _RIGID * np.eye(2), by_a)
            if omega:  # less the cost's own share of the last gains
                curvature -= np.block([[np.zeros((n, n)), mixed[:, :n].T], [mixed]])
                curvature = (curvature + curvature.T) / 2
        inverse = np.linalg.inv(by_a)
        closed = drift - push @ inverse @ mixed
        weight = by_x + np.kron(np.diag([9 * omega**4, 3 * omega**2]), by_a)
        weight -= mixed.T @ inverse @ mixed
        hamiltonian = np.block([[closed, -push @ inverse @ push.T], [-weight, -closed.T]])
        # Short strides, or the fastest mode would drown the others.
        strides = 1 + int(omega * span / steps)
        back = expm(-hamiltonian * span / steps / (2 * strides))
        for stride in range(2 * strides):
            states, costates = np.split(back @ np.vstack([np.eye(2 * n), curvature]), 2)
            if not np.linalg.slogdet(states)[0] > 0:
                raise PlannerError(
                    f"the motion is no minimum of this cost: {t:.3g} s is a conjugate point.",
                    Status.NOT_CONVERGED,
                )
            curvature = np.linalg.solve(states.T, costates.T)
            curvature = (curvature + curvature.T) / 2
            if stride == strides - 1:
                feedback.append(inverse @ (mixed + push.T @ curvature))
    assert curvature is not None
    return Gains(times, np.array(feedback[::-1]), np.asarray(curvature, float), bandwidth)


def check_stable(gains: Gains, period: float) -> None:
    """Refuse gains under which the tracking law would shake, if its commands are held and late.

    A cost that weighs speed heavily asks for more bandwidth on a light joint than a rate can carry.
    """
    n = gains.feedback.shape[1]
    # One joint's step. Its state is the error's integral, the error, its rate, and the
    # accelerations that are on their way, oldest first.
    step = np.eye(3 + LATENESS, k=1)
    step[:3, :4] = [[1, period, 0, 0], [0, 1, period, period**2 / 2], [0, 0, 1, period]]
    loops = np.tile(np.kron(step, np.eye(n)), (len(gains.times), 1, 1))
    loops[:, -n:, :n] = -(gains.bandwidth**3) * np.eye(n)
    loops[:, -n:, n : 3 * n] = -gains.feedback
    growth = abs(np.linalg.eigvals(loops)).max(axis=1)
    if growth.max() > 1:
        raise PlannerError(
            f"the cost's gains at {gains.times[growth.argmax()]:.3g} s are not stable at "
            f"{1 / period:g} commands a second. Raise the rate, or weigh torque more."
        )


def _hessians(robot: Robot, terms: Objective, states: Array) -> Array:
    """[row, 3 n, 3 n]: the running cost's Hessians at the states [row, joint, 3].

    The variables are all q, then all v, then all a.
    """
    # Imported here, so that a controller with other gains never loads the kernels.
    from riem_planner.solver.evaluator import Evaluator
    from riem_planner.solver.formulas import Formulas

    evaluator = Evaluator(robot, Formulas(robot, terms.formula))
    evaluator.values(states)
    evaluator.derivatives()
    order = np.arange(states[0].size).reshape(-1, 3).T.ravel()
    return evaluator.hessian()[:, order][:, :, order]
