"""How far the unknowns of a fit may be from the truth, with the model's own error counted.

Everything is in doubt here, also what the fit holds fixed: the links, friction, rotor inertia, the
unit of effort, and the flaws that no URDF describes. Near the fit the problem is taken as linear.
"""

import itertools
from collections.abc import Collection

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from riem_planner.analysis.identification.problem import FitProblem
from riem_planner.analysis.products import gram
from riem_planner.arrays import Array

POSSIBLE_SPREADS = {
    "mass": np.geomspace(1 / 30, 4 / 3, 6),
    "shape": np.geomspace(1 / 30, 4 / 3, 5),
    "gain": np.geomspace(0.05, 1.5, 4),
}
"""How wrong the URDF and the effort may be, in units of the usual. Masses are off by 1% to 40%."""


class Doubts:
    """The problem, made linear around the fit x."""

    def __init__(self, problem: FitProblem, x: Array) -> None:
        trust = problem.equations.trust
        slopes = (trust[:, None, None] * problem.slopes(x)).reshape(-1, len(x))
        target = slopes @ x - (trust[:, None] * problem.misfit(x)).ravel()
        self._problem, self._x = problem, x
        self._information, self._pull = gram(slopes), slopes.T @ target

    def learnt(self, spreads: Array, groups: Collection[str]) -> Array:
        """The spreads, with those of some groups inferred from the data.

        What can be seen of the URDF's error tells how large the rest is likely to be. Each possible
        spread counts by how well it explains the data, so with no evidence the result is cautious.
        It is the mean of the fourth power, since the tails decide what two deviations cover.
        """
        members = [self._problem.among([group]) for group in groups]
        trials, evidence = [], []
        for sizes in itertools.product(*(POSSIBLE_SPREADS[group] for group in groups)):
            trials.append(trial := np.select(members, sizes, spreads) if groups else spreads)
            factor, pull = self._factor(trial), trial * self._pull
            fit = pull @ cho_solve(factor, pull) / 2 - np.log(factor[0].diagonal()).sum()
            # Each stands for an interval as wide as itself, so the prior on a spread is uniform.
            evidence.append(fit + np.log(sizes).sum())
        return np.asarray((softmax(evidence) @ np.power(trials, 4)) ** 0.25)

    def deviations(self, slopes: Array, spreads: Array) -> tuple[Array, Array]:
        """The scatter of some values, and their bias: how far they move if all is set free.

        Args:
            slopes: [value, unknown]: the values' derivatives.
            spreads: [unknown]: the expected size of each.
        """
        factor, scaled = self._factor(spreads), slopes * spreads
        best = spreads * cho_solve(factor, spreads * self._pull)
        variances = np.einsum("vu,uv->v", scaled, cho_solve(factor, scaled.T))
        return np.sqrt(variances), slopes @ (best - self._x)

    def _factor(self, spreads: Array) -> tuple[Array, bool]:
        matrix = self._information * np.outer(spreads, spreads)
        np.fill_diagonal(matrix, 1 + (1 + 1e-13) * matrix.diagonal())  # a margin for rounding
        return cho_factor(matrix, check_finite=False)  # type: ignore[no-any-return]
