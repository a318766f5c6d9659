"""How much a search has had the solver do."""

from riem_planner.planning.watch import Watch
from riem_planner.solver.weak_form import Solution

_OVERHEAD = 32
"""An iteration takes as long for its fixed costs as for this many segments."""
_AMONG_OBSTACLES = 3
"""Distances make an iteration about this many times as dear."""
_HEAVY = 25_000
"""In iterations times segments: about a second of one core."""


class Work:
    """A search compares fewer branches once it is heavy.

    It is counted and not timed, so that the same request gives the same plan on a busy machine.
    """

    def __init__(self, watch: Watch) -> None:
        self._watch, self._counted, self._amount = watch, watch.iterations, 0

    def count(self, solution: Solution) -> None:
        """Add the iterations since the last call, as if all were of this solution's size."""
        size = _OVERHEAD + len(solution.spline.lengths)
        if solution.program.problem.clearance is not None:
            size *= _AMONG_OBSTACLES
        self._amount += size * (self._watch.iterations - self._counted)
        self._counted = self._watch.iterations

    @property
    def is_heavy(self) -> bool:
        return self._amount > _HEAVY
