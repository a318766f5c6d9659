"""A short path of straight edges among the obstacles: RRT-Connect, then shortcuts."""

from collections.abc import Callable, Sequence

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.clouds.tries import is_first_try
from riem_planner.collision.kernel.edges import EdgeProbe, Space
from riem_planner.collision.kernel.trees import Forest, grow
from riem_planner.collision.shortening import Shortener
from riem_planner.collision.withdrawals import TIGHT, ways_out
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.lanes import LANES

Round = tuple[float, float, int, float]
ROUNDS = (
    (8e-3, 0.8, 1_000, 0.025),
    (4e-3, 1.2, 3_000, 0.015),
    (4e-3, np.inf, 11_000, 0.015),
    (1.5e-3, np.inf, 45_000, 0.0),
    (4e-4, np.inf, 120_000, 0.0),
)
"""The margin above the required distance (m), how far beyond the ends to sample, and how often.
Then the spacing (m) at which a tree's edges are looked along, or 0 to certify each at once."""
_GLANCE = 0.06
"""The spacing of the look that spares most blocked edges their certification."""
_KEPT_SHARE = 0.1
"""Of its margin, what an edge that was only looked along has to be certified with."""
_MOST_CUTS = 4
"""Once so many edges have proved blocked, as among thin shapes, each is certified at once."""
_TYPICAL_LEVER = 0.6
"""As a share of the bound."""
_CUT_OFF = 1e100
"""Where a node is put so that it is never again the nearest."""
QUICK_ROUNDS = 3
"""A quick search ends after this many of the rounds."""
_BATCH = 40
_EASY_BATCHES = 8
"""After these, steps are long, and half of the samples are drawn round the smaller tree."""
_STEP, _LONG_STEP = 0.04, 0.064
"""Of the diagonal of the sampled box."""
_NEAREST, _SPREAD = 1.5, 3.0
"""A sample round a node is about the first of these from it, plus up to the second, in steps."""
_END_SHARE = 0.6
"""Of the room that a pair has at the ends, how much the margin may take."""
_GROWTH = 4
"""By this factor the trees' arrays grow when they are full."""


def find_path(
    world: World,
    start: Array,
    goals: Array,
    watch: Callable[[], None],
    attempt: int = 0,
    quick: bool = False,
) -> Array:
    """Rows of joint positions from the start to one of the goals, all ends of the world.

    Along the straight edges between rows, every pair keeps more than its required distance. The
    same arguments give the same path, and each `attempt` another, unless a single edge will do.
    A `quick` search gives up after a twelfth of the samples, and only skips and merges
    corners: the optimum next to a shorter path is seldom any better.

    Raises:
        PlannerError: NO_ROUTE, when the samples or the time budget run out first.
    """
    search = PathSearch(world, np.asarray(start, float), np.atleast_2d(goals), watch, attempt)
    try:
        path = search.connect(ROUNDS[:QUICK_ROUNDS] if quick or is_first_try() else ROUNDS)
    except PlannerError as error:
        if error.status != Status.TIME_BUDGET_SPENT:
            raise
        raise PlannerError(
            "no route round the obstacles was found within the time budget. One may still exist: "
            "raise 'time_budget', lower 'clearance', or lead the way by 'via' points.",
            Status.NO_ROUTE,
        ) from None
    return search.shortener.shorten(path, quick)


class PathSearch:
    """Lengths are weighted by the speed limits, so that a short path is a quick one."""

    def __init__(
        self, world: World, start: Array, goals: Array, watch: Callable[[], None], attempt: int
    ) -> None:
        self._world, self._watch, self._random = world, watch, np.random.default_rng(attempt)
        self._ends = ends = np.array([start, *goals], float)
        limits, low, high = world.limits, ends.min(axis=0), ends.max(axis=0)
        spare = np.where(world.robot.angular, np.pi, 1 + high - low)
        self._lowest = np.minimum(np.maximum(limits.lower, low - 2 * spare), low)
        self._highest = np.maximum(np.minimum(limits.upper, high + 2 * spare), high)
        self._lowest = np.where(np.isinf(limits.lower), low - spare, self._lowest)
        self._highest = np.where(np.isinf(limits.upper), high + spare, self._highest)
        speeds = world.robot.limits.velocity
        limited = np.isfinite(speeds) & (speeds > 0)
        self._weights = 1 / np.where(limited, speeds, speeds[limited].max(initial=0.0) or 1.0)
        self._squared_weights = self._weights**2
        self._diagonal = float(self._length(self._highest - self._lowest))
        self._step = _STEP * self._diagonal
        self._space = Space(
            world.proxies.pairs,
            world.levers(self._lowest, self._highest),
            np.zeros((world.pair_count, 3)),
            ends,
            self._weights,
            np.zeros((3, len(start))),
            np.zeros((world.pair_count, 3)),
            world.spacing.packed(world.proxies.parents),
            np.zeros((world.robot.model.njoints, 7)),
            np.zeros(len(start)),
        )
        self._forest = self._plant(_GROWTH * (len(ends) + _BATCH))
        self._certified: set[tuple[int, int]] = set()  # nodes, by the edges that lead to them
        self._cuts, self._has_doubts = 0, False
        if world.pair_count:
            bench = world.proxies.bench
            self._packed = bench.chain, bench.shapes
            self._probe = EdgeProbe(
                bench.batch,
                bench.bundles,
                world.proxies.memory(1, 1e-3),
                np.empty((LANES, len(start))),
                _TYPICAL_LEVER * self._space.levers.max(axis=0),
                0.0,
            )
            world.proxies.forget()
            self._rooms = self._rooms_at_ends()
            self._set_margin(ROUNDS[0][0])

    def connect(self, rounds: Sequence[Round]) -> Array:
        """Any path, without the corners that can be skipped. `rounds` are some of `ROUNDS`."""
        start, goals = self._ends[0], self._ends[1:]
        nearest = goals[np.argsort(self._length(goals - start), kind="stable")]
        for goal in nearest:
            if not self._world.pair_count or self._free(start, goal):
                return np.array([start, goal])
        for index, (margin, beyond, count, spacing) in enumerate(rounds):
            if index == 1:  # the easy ways have failed
                self._set_margin(ROUNDS[-1][0])
                if self._free(start, nearest[0]):
                    return np.array([start, nearest[0]])
                self._withdraw(0, 0)
                for root in range(len(goals)):
                    self._withdraw(1, root)
            low = np.maximum(self._lowest, self._ends.min(axis=0) - beyond)
            high = np.minimum(self._highest, self._ends.max(axis=0) + beyond)
            self._set_margin(margin)
            self._forest.radii[:] = np.inf
            for batch in range(count // _BATCH):
                self._watch()
                samples = low + (high - low) * self._random.random((_BATCH, len(start)))
                if index or batch >= _EASY_BATCHES:
                    self._step = _LONG_STEP * self._diagonal
                    self._draw_close(samples[: _BATCH // 2])
                if self._spread(samples, spacing) and (path := self._joined_path()) is not None:
                    return path
        raise PlannerError(
            f"no route round the obstacles was found in {sum(one[2] for one in rounds)} samples, "
            "so there is probably none. Lower 'clearance', or lead the way by 'via' points.",
            Status.NO_ROUTE,
        )

    @property
    def shortener(self) -> Shortener:
        """For paths whose edges are free in this search's sense."""
        bounds = self._lowest, self._highest
        return Shortener(self._free, self._length, *bounds, self._random, self._watch)

    def _grow(self, samples: Array, step: float, spacing: float) -> float:
        return grow(*self._packed, self._space, self._probe, self._forest, samples, step, spacing)

    def _draw_close(self, samples: Array) -> None:
        """Replace samples by ones round the nodes of the smaller tree, which may be hemmed in.

        Samples from the whole box seldom choose a node in a tight place as their nearest.
        """
        sizes, random = self._forest.sizes.tolist(), self._random
        tree, (choices, spreads) = int(sizes[1] <= sizes[0]), random.random((2, len(samples), 1))
        nodes = self._forest.nodes[tree, :, (sizes[tree] * choices[:, 0]).astype(np.int64)]
        steps = random.standard_normal(samples.shape) * (_NEAREST + _SPREAD * spreads)
        close = nodes + steps * (self._step / samples.shape[1] ** 0.5 / self._weights)
        close = np.minimum(np.maximum(close, self._lowest), self._highest)
        np.copyto(samples, close, where=nodes < _CUT_OFF)

    def _spread(self, samples: Array, spacing: float) -> bool:
        """Grow the trees toward some samples. True once they have met."""
        self._make_room(len(samples))
        spacing = spacing if self._cuts < _MOST_CUTS else 0.0
        if self._has_doubts and not spacing:
            self._drop_doubtful()
        self._has_doubts = bool(spacing)
        before, joined = self._forest.sizes.tolist(), self._grow(samples, self._step, spacing)
        for tree in range(0 if spacing else 2):
            self._certified.update((tree, n) for n in range(before[tree], self._forest.sizes[tree]))
        return bool(joined)

    def _drop_doubtful(self) -> None:
        """Cut off all that was only looked along. Beyond a thin wall, it would draw the samples."""
        forest = self._forest
        for tree in range(2):
            grown = np.flatnonzero(forest.parents[tree, : forest.sizes[tree]] >= 0).tolist()
            doubtful = [node for node in grown if (tree, node) not in self._certified]
            forest.nodes[tree][:, doubtful] = _CUT_OFF

    def _joined_path(self) -> Array | None:
        """A certified path through the trees' newest nodes; None if one of its edges is blocked.

        That edge is then cut off, with all that has grown from it.
        """
        nodes = [*self._branch(0)[::-1], *self._branch(1)]
        path = np.array([self._forest.nodes[tree, :, node] for tree, node in nodes])
        kept, shortener = [0], self.shortener
        while (here := kept[-1]) < len(path) - 1:
            to = shortener.farthest_seen(path, here)
            child = nodes[to if nodes[to][0] == 0 else here]
            doubtful = to == here + 1 and child not in self._certified
            if doubtful and not self._just_free(path[here], path[to]):
                self._cut_off(*child)
                return None
            kept.append(to)
        path = path[kept]
        return np.asarray(path[np.concatenate([[True], (path[1:] != path[:-1]).any(axis=1)])])

    def _just_free(self, start: Array, end: Array) -> bool:
        """Whether an edge keeps a part of its margin. Between its samples it may well lose some."""
        margins = self._space.margins[:, 1:]
        margins *= _KEPT_SHARE
        free = bool((start == end).all()) or self._free(start, end)
        margins /= _KEPT_SHARE
        return free

    def _cut_off(self, tree: int, node: int) -> None:
        self._cuts += 1
        lost, parents = {node}, self._forest.parents[tree, : self._forest.sizes[tree]].tolist()
        for later in range(node + 1, len(parents)):
            if parents[later] in lost:
                lost.add(later)
        self._forest.nodes[tree][:, list(lost)] = _CUT_OFF

    def _withdraw(self, tree: int, root: int) -> None:
        """Add to a tree the straight ways out of a tight end that lead into the open."""
        end = self._forest.nodes[tree, :, root].copy()
        for way in ways_out(self._world, end):
            postures = [end]
            for posture in way:
                self._watch()
                if not self._free(postures[-1], posture):
                    break
                postures.append(posture)
                if self._in_the_open(posture):
                    self._graft(tree, root, self.shortener.skip_corners(np.array(postures))[1:])
                    break

    def _in_the_open(self, posture: Array) -> bool:
        """Whether no pair is tight, apart from links that are tight at an end too."""
        near = self._world.rooms(posture[None], TIGHT)
        tight = near.pair[near.distance < TIGHT]
        return bool((self._world.internal[tight] & (self._rooms[tight, 0] < TIGHT)).all())

    def _graft(self, tree: int, parent: int, postures: Array) -> None:
        self._make_room(len(postures))
        forest = self._forest
        for posture in postures:
            node = forest.sizes[tree]
            forest.nodes[tree, :, node], forest.parents[tree, node] = posture, parent
            forest.sizes[tree], parent = node + 1, node
            self._certified.add((tree, int(node)))

    def _make_room(self, nodes: int) -> None:
        if (needed := self._forest.sizes.max() + nodes) > len(self._forest.squares):
            self._forest = self._plant(_GROWTH * needed, self._forest)

    def _length(self, steps: Array) -> Array:
        return np.sqrt((steps * steps).dot(self._squared_weights))  # type: ignore[no-any-return]

    def _free(self, *points: Array) -> bool:
        return self._grow(np.array(points, float), 0.0, _GLANCE) == 1

    def _rooms_at_ends(self) -> Array:
        """[pair]: the least and the most that an end has above the required distance."""
        world, enough = self._world, ROUNDS[0][0] / _END_SHARE
        near = world.rooms(self._ends, enough)
        rooms = np.full((len(self._ends), world.pair_count), enough)
        rooms[near.sample, near.pair] = near.distance
        if rooms.min() <= 0:
            raise ValueError("a path's start and goals have to be among the world's ends")
        return np.column_stack([rooms.min(axis=0), rooms.max(axis=0)])

    def _set_margin(self, margin: float) -> None:
        self._space.margins[:, 0] = self._world.spacing.most[self._world.proxies.parents]
        self._space.margins[:, 1:] = np.minimum(_END_SHARE * self._rooms, margin)
        self._probe = self._probe._replace(reach=self._world.spacing.largest + margin)

    def _plant(self, room: int, old: Forest | None = None) -> Forest:
        """Trees with room for more nodes: the old ones, or the start and the goals."""
        forest = Forest(
            np.zeros((2, self._ends.shape[1], room)),
            np.full((2, room), -1, np.int64),
            np.full((2, room), np.inf),
            np.array([1, len(self._ends) - 1], np.int64) if old is None else old.sizes,
            np.zeros(room),
        )
        if old is None:
            forest.nodes[0, :, 0] = self._ends[0]
            forest.nodes[1, :, : len(self._ends) - 1] = self._ends[1:].T
        else:
            for new, kept in zip(forest[:3], old[:3], strict=True):
                new[..., : kept.shape[-1]] = kept
        return forest

    def _branch(self, tree: int) -> list[tuple[int, int]]:
        """The tree and the index of each node, from the newest to its root."""
        node, nodes = int(self._forest.sizes[tree]) - 1, []
        while node >= 0:
            nodes.append((tree, node))
            node = int(self._forest.parents[tree, node])
        return nodes
