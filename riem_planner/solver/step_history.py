"""Telling from the last few steps of a solve that more of them are of no use."""

import math
from collections import deque

from riem_planner.solver.settings import NewtonSettings

_CLEARLY_LOWER = 0.9


class StepHistory:
    """Notices a solve that is stuck, and one whose cost has levelled off."""

    def __init__(self, settings: NewtonSettings) -> None:
        self._settings = settings
        self._costs: deque[float] = deque(maxlen=settings.plateau)
        self._thetas: deque[float] = deque(maxlen=settings.plateau)
        self._tiny_steps = self._steps_since_least = 0
        self._least_theta = self._least_violation = self._violation = math.inf

    def add(self, cost: float, theta: float, violation: float, share: float) -> None:
        """Note where a step has led, and the share of it that was taken."""
        self._costs.append(cost)
        self._thetas.append(theta)
        self._violation, self._least_violation = violation, min(violation, self._least_violation)
        self._tiny_steps = self._tiny_steps + 1 if share < self._settings.tiny_step else 0
        if theta < _CLEARLY_LOWER * self._least_theta:
            self._least_theta, self._steps_since_least = theta, 0
        else:
            self._steps_since_least += 1

    def forget_costs(self) -> None:
        """Call when the barrier changes, since the cost then heads for another minimum."""
        self._costs.clear()

    def is_level(self, accuracy: float) -> bool:
        """Whether the last costs agree to about this accuracy, at a nearly feasible point."""
        settings = self._settings
        if len(self._costs) < settings.plateau or self._violation > settings.nearly_feasible:
            return False
        return max(self._costs) - min(self._costs) < settings.plateau_height * accuracy

    def is_stuck(self, impatient: bool) -> bool:
        """Whether the steps get nowhere, or get no nearer to keeping the constraints.

        If `impatient`, the worst breach counts as well as the sum of them, which is θ.
        """
        settings = self._settings
        if self._tiny_steps > settings.tiny_steps:
            return True
        least = max(self._least_theta, self._least_violation) if impatient else self._least_theta
        never_feasible = least > settings.nearly_feasible
        if not never_feasible or self._steps_since_least <= settings.patience:
            return False
        # θ often rises while the cost falls fast. It has twice as long, if it is on its way back.
        returning = self._thetas[-1] < _CLEARLY_LOWER * self._thetas[0]
        return not returning or self._steps_since_least > 2 * settings.patience
