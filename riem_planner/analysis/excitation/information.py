"""How much a motion would tell about a robot's parameters.

The measure is the torque error that a fitted model is expected to have on any other motion. That is
Bayesian I-optimal design: with the information F of the motion and W of all motions, it is the
trace of W (I + F)⁻¹, in the unknowns of `identify`, whose prior is the unit matrix.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from riem_planner.analysis.excitation.envelope import Envelope
from riem_planner.analysis.identification.parameters import FitVector, joint_scales
from riem_planner.analysis.identification.regressor import regressor
from riem_planner.analysis.products import gram, product
from riem_planner.arrays import Array
from riem_planner.model.robot import Robot

NOISE = 0.01
"""The noise assumed in a tenth of a second's mean effort, as a share of a joint's torque."""
NOISE_TIME = 0.1
TYPICAL_STATES = 1000
REVERSAL = 0.15
"""The share of a joint's top speed within which the sign of its friction is in doubt."""
NUDGE = 1e-6


class Information:
    """Judges motions of one robot, given as states [order, time, joint] that are `step` s apart."""

    def __init__(self, robot: Robot, envelope: Envelope, step: float) -> None:
        self._robot, self._creeping = robot, REVERSAL * envelope.rates[0] + 1e-9
        random, shape = np.random.default_rng(0), (TYPICAL_STATES, len(robot.joint_names))
        q = random.uniform(envelope.lower, envelope.upper, shape)
        v, a = (most * random.uniform(-1, 1, shape) for most in envelope.rates[:2])
        torque = np.sqrt(np.mean(robot.inverse_dynamics(q, v, a) ** 2, axis=0))
        # A wrist's sensor is as coarse as its motor is strong, however little it has to carry.
        rated = np.where(np.isfinite(robot.limits.effort), robot.limits.effort, 0.0)
        torque = np.maximum(np.maximum(torque, rated / 10), 0.01 * torque.max())
        vector = FitVector(robot, None, joint_scales(torque, *envelope.rates[:2] / 2))
        self._noise, self._weight = NOISE * torque, step / NOISE_TIME
        unknowns = vector.slopes(np.zeros(len(vector.lower)))
        rows = product(self._columns(np.array([q, v, a])), unknowns)
        sizes, directions = np.linalg.eigh(gram(rows) / q.size)
        seen = sizes > 1e-10 * sizes.max()  # the rest has no effect on any torque
        self._unknowns, self._typical = unknowns @ directions[:, seen], sizes[seen]

    def error(self, states: Array) -> float:
        """The expected RMS torque error, as a share of that of the URDF."""
        spread = self._variances(states)
        return float(np.sqrt(self._typical @ spread / self._typical.sum()))

    def slopes(self, states: Array) -> Array:
        """[order, time, joint]: the derivatives of `error`, times some positive factor."""
        columns = self._columns(states)
        rows = product(columns, self._unknowns)
        covariance = self._covariance(rows)
        by_columns = -product(rows, covariance * self._typical @ covariance @ self._unknowns.T)
        slopes = np.empty_like(states)
        for order, joint in np.ndindex(3, states.shape[2]):
            nudged = states.copy()
            nudged[order, :, joint] += NUDGE
            change = self._columns(nudged) - columns
            slopes[order, :, joint] = np.einsum("tjp,tjp->t", by_columns, change)
        return slopes

    def determined(self, states: Array) -> tuple[int, int]:
        """How many combinations of parameters the motion determines, and how many matter.

        One matters if its doubt is more than the noise in the torques, and is determined if the
        motion halves that doubt.
        """
        spread = self._variances(states)
        matter = self._typical * states.shape[2] > 1
        return int(np.count_nonzero(matter & (spread < 0.25))), int(np.count_nonzero(matter))

    def _columns(self, states: Array) -> Array:
        q, v, a = states
        columns = regressor(self._robot, q, v, a, np.tanh(v / self._creeping))
        return np.asarray(columns / self._noise[:, None])

    def _variances(self, states: Array) -> Array:
        return self._covariance(product(self._columns(states), self._unknowns)).diagonal()

    def _covariance(self, rows: Array) -> Array:
        unit = np.eye(rows.shape[2])
        return np.asarray(cho_solve(cho_factor(unit + self._weight * gram(rows)), unit))
