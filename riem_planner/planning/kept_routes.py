"""A path round the obstacles that also keeps the constraints on the posture.

It is RRT-Connect, with each step drawn back into the constraints by inverse kinematics.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.paths import PathSearch, Round
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.goal import Goal
from riem_planner.goals.narrowed import NarrowedGoal
from riem_planner.planning.branch import Branch
from riem_planner.planning.inverse_kinematics import InverseKinematics
from riem_planner.planning.posture_rules import posture_constraints, within_constraints
from riem_planner.planning.watch import Watch
from riem_planner.solver.conditions import Conditions
from riem_planner.task import Phase, Task

_STEP = 0.2
"""The most that a joint moves between two postures that are drawn back, in rad or m."""
_STEPS_TO_A_SAMPLE = 5
_SLACK = (0.02, 0.002)
"""By about how much an edge may leave the constraints, in rad and m. The solver mends that."""
_SAMPLE_STEP = 0.1
_ROUNDS = ((1e-2, 1.2, 100, 0.0), (1e-2, np.inf, 200, 0.0), (4e-3, np.inf, 1_200, 0.0))
"""As those of the plain search, with fewer samples: each costs far more."""
_QUICK_ROUNDS = 2


def kept_route(
    task: Task,
    branch: Branch,
    index: int,
    route: Array,
    watch: Watch,
    attempt: int = 0,
    quick: bool = False,
) -> Array:
    """A phase's route if it keeps the constraints, and else one with the same ends that does.

    An end that the arm only passes need not be level for `no_spill`. Then the route stays too.
    A `quick` search gives up early, since many branches have no such route at all.

    Raises:
        PlannerError: NO_ROUTE.
    """
    phase, ends = task.phases[index], route[[0, -1]]
    if branch.worlds is None or not posture_constraints(phase):
        return route
    search = KeptPathSearch(task, phase, branch.worlds.of(index), ends, watch, attempt)
    if search.keeps(route) or not all(search.keeps([end, end]) for end in ends):
        return route
    watch.stage = "searching for a route"
    path = search.connect(_ROUNDS[:_QUICK_ROUNDS] if quick else _ROUNDS)
    return search.shortener.shorten(path, quick=True)


class KeptPathSearch(PathSearch):
    """The search between two postures of a phase that has constraints on the posture."""

    def __init__(
        self,
        task: Task,
        phase: Phase,
        world: World,
        ends: Array,
        watch: Callable[[], None],
        attempt: int,
    ) -> None:
        super().__init__(world, ends[0], ends[1:], watch, attempt)
        inside = within_constraints(Goal(), [phase])
        assert inside is not None
        self._solver = InverseKinematics(task, phase.robot, inside, watch)
        bounds = tuple(one.bound for one in posture_constraints(phase))
        self._conditions = Conditions(phase.robot, NarrowedGoal(Goal(), bounds))
        self._slack = np.where(phase.robot.angular, *_SLACK)

    def keeps(self, points: Sequence[Array] | Array) -> bool:
        """Whether the straight edges between some postures all but keep the constraints."""
        samples = np.vstack([_line(a, b, _SAMPLE_STEP) for a, b in pairwise(points)])
        misses, jacobians = self._conditions(samples)
        return bool((abs(misses) <= np.linalg.norm(jacobians * self._slack, axis=2)).all())

    def connect(self, rounds: Sequence[Round]) -> Array:
        """Any path, without the corners that can be skipped."""
        trees = [_Branches(end) for end in self._ends]
        sample, (here, there) = self._ends[0], trees
        for margin, beyond, count, _ in rounds:
            low = np.maximum(self._lowest, self._ends.min(axis=0) - beyond)
            high = np.minimum(self._highest, self._ends.max(axis=0) + beyond)
            if self._world.pair_count:
                self._set_margin(margin)
            for _ in range(count):
                self._watch()
                size = len(here.parents)
                self._extend(here, sample, _STEPS_TO_A_SAMPLE)
                if (size == 1 or len(here.parents) > size) and self._extend(there, here.nodes[-1]):
                    path = [*trees[0].way_back()[::-1], *trees[1].way_back()[1:]]
                    return self.shortener.skip_corners(np.array(path))
                sample, here, there = self._random.uniform(low, high), there, here
        raise PlannerError(
            "no route was found that avoids the obstacles and keeps the constraints. Loosen them, "
            "or lead the way by 'via' points.",
            Status.NO_ROUTE,
        )

    def _extend(self, tree: "_Branches", target: Array, most: int | None = None) -> bool:
        """Grow a tree some steps toward a posture, or else onto it. False if it is stopped."""
        node = int(self._length(tree.nodes - target).argmin())
        postures = self._solver.descend(_line(tree.nodes[node], target, _STEP)[:most])[0]
        if most is None:
            postures[-1] = target
        for posture in postures:
            move = abs(posture - tree.nodes[node]).max()
            if move > 3 * _STEP or not self._free(tree.nodes[node], posture):
                return False
            if move > 0.1 * _STEP or most is None:
                node = tree.add(posture, node)
        return True

    def _free(self, *points: Array) -> bool:
        return (not self._world.pair_count or super()._free(*points)) and self.keeps(points)


class _Branches:
    """A tree of postures, which grows from one end of the path."""

    def __init__(self, root: Array) -> None:
        self.nodes, self.parents = root[None], [-1]

    def add(self, posture: Array, parent: int) -> int:
        """Add a posture, and give its index."""
        self.nodes = np.vstack([self.nodes, posture])
        self.parents.append(parent)
        return len(self.parents) - 1

    def way_back(self) -> list[Array]:
        """From the newest posture to the root."""
        node, postures = len(self.parents) - 1, []
        while node >= 0:
            postures.append(self.nodes[node])
            node = self.parents[node]
        return postures


def _line(first: Array, last: Array, step: float) -> Array:
    """Postures along a straight line, without its first."""
    return np.linspace(first, last, int(abs(last - first).max() / step) + 2)[1:]
