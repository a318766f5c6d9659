"""The memory that a program's kernels work in, and the robot and formulas as they read them."""

from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.lanes import LANES, allocate
from riem_planner.solver.kernel import assembly
from riem_planner.solver.kernel.elements import NODES, ORDERS, Elements, Indices, Nodes
from riem_planner.solver.kernel.tape import Tape
from riem_planner.solver.kernel.tree import PackedTree, packed_tree, packing
from riem_planner.solver.problem import Problem


def kernel_of(problem: Problem, phase_of_segment: Indices) -> tuple[PackedTree, Tape]:
    """The tree and the tape, in which each segment's lane has its phase's load and parameters."""
    tree, tape = packed_tree(problem.robot), problem.terms.running.tape()
    if problem.uniform and not problem.terms.parameters:
        return tree, tape
    lanes = np.pad(phase_of_segment, (0, -len(phase_of_segment) % LANES), "edge").reshape(-1, LANES)
    loads = np.array([packing(phase.robot).inertias[0, ..., 0] for phase in problem.phases])
    inertias, parameters = (
        np.ascontiguousarray(np.moveaxis(by_phase[lanes], 1, -1))
        for by_phase in (loads, problem.parameters)
    )
    return tree._replace(inertias=inertias), tape._replace(parameters=parameters)


class Sizes(NamedTuple):
    """All that the shapes of a program's arrays depend on, but for its matrix."""

    blocks: int
    joints: int
    outputs: int
    signals: int
    rows: int
    barrier: bool


_Arrays = tuple[Elements, Nodes, list[Array]]
_MOST_SPARE_ENTRIES = 40_000
"""A workspace whose matrix is larger than this, some 4 MB in all, is not worth keeping."""


class Workspace:
    """The arrays of one program. Once it is dropped, they serve the next one of its size.

    On a small grid, making some forty arrays takes as long as a Newton step. No view of them may
    outlive the program.

    Attributes:
        arrays: the elements, the nodes, and the kernels' scratch followed by the matrix with its
            factor. At first, they hold anything.
    """

    # These are not globals, which may be gone by the time that Python drops the last workspace.
    _spare: ClassVar[dict[tuple[Sizes, int], _Arrays]] = {}
    _MOST_SPARE = 16

    def __init__(self, sizes: Sizes, entries: int) -> None:
        spare = self._spare.pop((sizes, entries), None)
        self.arrays = spare or _new_arrays(sizes, entries)
        self._key = (sizes, entries) if entries <= _MOST_SPARE_ENTRIES else None

    def __del__(self) -> None:
        if key := getattr(self, "_key", None):
            self._spare[key] = self.arrays
            for oldest in [*self._spare][: -self._MOST_SPARE]:
                self._spare.pop(oldest, None)  # another thread may have taken it


def _new_arrays(sizes: Sizes, entries: int) -> _Arrays:
    arrays = allocate(*_shapes(sizes), (2, entries // LANES))
    first, second = len(Elements._fields), len(Elements._fields) + len(Nodes._fields)
    return Elements(*arrays[:first]), Nodes(*arrays[first:second]), arrays[second:]


@lru_cache(maxsize=256)
def _shapes(sizes: Sizes) -> tuple[tuple[int, ...], ...]:
    """Of the fields of Elements, those of Nodes, and the scratch."""
    blocks, n, outputs, signals, rows, barrier = sizes
    channels, nodes, pushed = (n + outputs, 6), blocks * NODES, blocks if barrier else 0
    shapes = {
        "powers": (blocks, ORDERS),
        "length": (blocks, 2),
        **dict.fromkeys(("stretch", "exponent"), (blocks, 6)),
        **dict.fromkeys(("channels", "duals"), (blocks, *channels)),
        **dict.fromkeys(("rows", "pulls", "stiffness", "changes", "coupling"), (blocks, rows)),
        **dict.fromkeys(("cost", "gradient_h"), (blocks, 1)),
        "gradient": (blocks, n, 6),
        "push": (pushed, n, 6),
        "push_bend": (pushed, n, n, 36),
        "contacts": (pushed, 1),
        **dict.fromkeys(("states", "gradients", "totals"), (nodes, n, 3)),
        **dict.fromkeys(("scales", "costs"), (nodes, 1)),
        **dict.fromkeys(("outputs", "multipliers"), (nodes, outputs)),
        "jacobians": (nodes, outputs, n, 3),
        "hessians": (nodes, n, n, 9),
        "signal_weights": (nodes, signals),
    }
    fields = (shapes[name] for name in (*Elements._fields, *Nodes._fields))
    followed = shapes["states"], shapes["scales"], (2, 3)
    return *fields, (2, *channels), *assembly.scratch_shapes(n, rows), *followed
