"""A fit as a problem of least squares: all its unknowns, and the misfit that they leave."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from riem_planner.analysis.identification.equations import FLAWS, TorqueEquations
from riem_planner.analysis.identification.parameters import FitVector
from riem_planner.analysis.products import product
from riem_planner.arrays import Array, Mask

GAIN_SPREAD = 0.1
"""By what share an effort may be off that is said to be torque."""


class FitProblem:
    """Its unknowns x are the `FitVector`, the flaws of each joint, and each joint's *gain*.

    A gain g means that the true torque is exp(GAIN_SPREAD · g) times the effort. The unit of every
    unknown is the change that is to be expected of it.

    Attributes:
        groups: what each unknown belongs to: a group of the `FitVector`, "flaw" or "gain".
    """

    def __init__(self, vector: FitVector, equations: TorqueEquations) -> None:
        self.vector, self.equations = vector, equations
        count = len(equations.targets)
        self.groups = np.array([*vector.groups, *["flaw"] * (FLAWS * count), *["gain"] * count])
        self._lower = np.r_[vector.lower, np.full((FLAWS + 1) * count, -np.inf)]
        self._model, self._gains = slice(len(vector.lower)), slice(-count, None)

    def among(self, groups: Collection[str]) -> Mask:
        """Which unknowns belong to these groups."""
        return np.isin(self.groups, [*groups])

    def model(self, x: NDArray[Any]) -> NDArray[Any]:
        """The `FitVector` in x."""
        return x[self._model]

    def gains(self, x: Array) -> Array:
        """[joint]: the true torque per unit of effort."""
        return np.exp(GAIN_SPREAD * x[self._gains].clip(-100, 100))

    def misfit(self, x: Array) -> Array:
        """[joint, equation]: the error in the effort, in units of its noise.

        It is not that in the torque, which would vanish with all masses and gains.
        """
        return np.asarray(self._efforts(x) - self.equations.targets)

    def slopes(self, x: Array) -> Array:
        """[joint, equation, unknown]: the derivatives of `misfit`."""
        by_model = self.vector.slopes(self.model(x))
        matrices = self.equations.matrices / self.gains(x)[:, None, None]
        by_gain = -GAIN_SPREAD * self._efforts(x)[:, :, None] * np.eye(len(matrices))[:, None]
        rigid, flaws = np.split(matrices, [len(by_model)], axis=2)
        return np.concatenate([product(rigid, by_model), flaws, by_gain], axis=2)

    def solve(self, spreads: Array, start: Array) -> Array:
        """The most probable x, if each unknown is expected to be of the size of its spread.

        An unknown whose spread is 0 stays 0.
        """
        free = spreads > 0
        sizes, lower = spreads[free], self._lower[free] / spreads[free]

        def whole(z: Array) -> Array:
            x = np.zeros(len(spreads))
            x[free] = sizes * z
            return x

        def slopes(z: Array) -> Array:
            by_x = self.slopes(whole(z)).reshape(-1, len(spreads))
            return np.vstack([by_x[:, free] * sizes, np.eye(len(z))])

        found = least_squares(
            lambda z: np.r_[self.misfit(whole(z)).ravel(), z],
            np.maximum(start[free] / sizes, lower + 1e-6),
            slopes,
            bounds=(lower, np.inf),
            x_scale="jac",
            max_nfev=100,
            ftol=1e-6,
        )
        return whole(found.x)

    def _efforts(self, x: Array) -> Array:
        linear = np.r_[self.vector.linear(self.model(x)), x[self._model.stop : self._gains.start]]
        return np.asarray(self.equations.matrices @ linear / self.gains(x)[:, None])
