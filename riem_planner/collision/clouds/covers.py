"""The solver's view of a cloud: a few turned boxes that hold all of its cubes within reach.

A wall of ten thousand cubes becomes one box, which is as quick to measure as a primitive, and as
smooth to slide along. Boxes are cut until none spans much free space. `collision.fitting` cuts them
further, down to single cubes, where an end of the motion needs the room.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.kernel.boxes import (
    HIGH,
    LOW,
    SLICES,
    find_strays,
    fit_box,
    is_snug,
    mark_cells,
    part,
)
from riem_planner.collision.clouds.tries import is_second_try
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.kernel.gjk import BOX
from riem_planner.collision.shapes.pieces import NO_GRAPH, NO_VERTICES, Piece
from riem_planner.collision.shapes.solids import Solid

CELL = 0.02
"""Metres. A box stays within about two such cells of a cube, or two voxels if those are larger."""
CLOSE_CELL = 0.005
"""The same for a second try, after the first boxes have left no way."""
MOST_BOXES = 2000
_MOST_CELLS = 1e8
"""The cells are made larger if a cloud within reach would need more."""
_PAD = 3
_REACH_STEP = 0.125
"""Metres to which the reach is rounded up, so that worlds with other loads can share a cover."""
_KEPT_COVERS = 4
_GRID_AXES = np.tile(np.eye(3, 5), (3, 1, 1))
_COVERS: WeakKeyDictionary[Voxels, dict[bytes, list["Block"]]] = WeakKeyDictionary()
_LOCK = threading.Lock()
"""Blocks share one array of voxels, which a cut reorders."""


class _Grid(NamedTuple):
    """A place p in the coordinates of the blocks is at `origin + side * p` in the solid's frame."""

    origin: Array
    side: float
    highest: Array
    """The greatest coordinates of the voxels' centres."""


class Block:
    """Some of a cloud's cubes, and a box round them.

    Attributes:
        count: of the cubes.
        is_loose: whether it had to be left spanning free space, since there were too many boxes.
    """

    def __init__(self, centres: NDArray[np.float32], grid: _Grid, guess: Array) -> None:
        self._centres, self._grid, self.count, self.is_loose = centres, grid, len(centres), False
        boxes = _GRID_AXES.copy()
        boxes[1:] = guess
        self.box: Array = boxes[fit_box(centres, boxes)]
        """As in `kernel.boxes`."""
        self._halves: list[Block] = []

    @cached_property
    def piece(self) -> Piece:
        """Its box, in the form that the solver's kernels read."""
        (origin, side, _), axes = self._grid, self.box[:, :3]
        half = [side / 2 * length for length in self._sides]
        centre = origin + side / 2 * (self.box[:, LOW] + self.box[:, HIGH]) @ axes
        row = np.array([*axes.ravel().tolist(), *centre.tolist(), *half, 0.0, math.hypot(*half)])
        return Piece(BOX, row, NO_VERTICES, NO_GRAPH)

    @property
    def looseness(self) -> float:
        """About how far the box may stand out from its cubes, in metres; 0 if they fill it."""
        return 0.0 if math.prod(self._sides) < self.count + 1e-3 else 2 * CELL

    def halves(self) -> list["Block"]:
        """Two blocks that cover the same cubes more closely. It has to have at least two."""
        with _LOCK:
            if not self._halves:
                self._halves = self.cut(evenly=not self.is_loose)
                for half in self._halves:
                    half.is_loose = self.is_loose
        return self._halves

    def cut(self, evenly: bool) -> list["Block"]:
        """New blocks from its two parts: halves, or those that fill their boxes most densely."""
        count = part(self._centres, self.box, evenly, np.empty((2, SLICES, 7)))
        parts = self._centres[:count], self._centres[count:]
        return [Block(some, self._grid, self.box) for some in parts]

    @cached_property
    def _sides(self) -> list[float]:
        """In voxels: the extent of the centres, and that of one cube."""
        return [high - low + abs(x) + abs(y) + abs(z) for x, y, z, low, high in self.box.tolist()]


def cloud_covers(solids: Iterable[Solid], reach: Array | None) -> dict[Solid, list[Block]]:
    """For each solid that is a cloud, blocks that hold its cubes within reach.

    Args:
        reach: the centre and the radius of a ball in the root frame; None for everywhere.
    """
    covers, closely = {}, is_second_try()
    for solid in solids:
        if solid.voxels is not None:
            ball = np.array([0.0, 0.0, 0.0, np.inf])
            if reach is not None:
                ball[:3] = np.round(solid.placement.actInv(reach[:3]) / _REACH_STEP)
                ball[3] = np.ceil(reach[3] / _REACH_STEP + 3**0.5 / 2)
            known = _COVERS.setdefault(solid.voxels, {})
            if (blocks := known.get(key := np.r_[ball + 0.0, closely].tobytes())) is None:
                blocks = _cover(solid.voxels, _REACH_STEP * ball, closely)
                if len(known) < _KEPT_COVERS:
                    known[key] = blocks
            covers[solid] = blocks
    return covers


def cover_warnings(covers: dict[Solid, list[Block]]) -> list[str]:
    """A warning for each cloud whose boxes could not all be made snug."""
    return [
        f"{solid.link!r} is too scattered for {MOST_BOXES} boxes, so the motion keeps out of some "
        "free space between its points. Remove the outliers, or give a larger 'voxel'."
        for solid, blocks in covers.items()
        if any(block.is_loose for block in blocks)
    ]


def _cover(voxels: Voxels, ball: Array, closely: bool) -> list[Block]:
    """`ball` is the reach, in the solid's frame."""
    cell = max(CELL, voxels.side)
    centres, grid = _within(voxels, ball, _PAD * cell)
    nearness, groups = _Nearness(centres, grid, ball, cell), [centres]
    if 0 < np.count_nonzero(strays := nearness.strays()) < MOST_BOXES / 2:
        # Cutting them off one by one would shred the rest.
        groups = [centres.compress(~strays, axis=0), *centres[strays, None]]
    blocks = [Block(some, grid, _GRID_AXES[0]) for some in groups if len(some)]
    blocks, loose = _made_snug(blocks, nearness)
    for block in loose:
        block.is_loose = True
    if closely:
        nearness = _Nearness(centres, grid, ball, min(CLOSE_CELL, voxels.side))
        blocks, _ = _made_snug(blocks, nearness)
    return blocks


def _made_snug(blocks: list[Block], nearness: "_Nearness") -> tuple[list[Block], list[Block]]:
    """The blocks, cut until they are snug or too many; and those of them that are not snug."""
    done, loose, waiting = list[Block](), [], deque(blocks)
    while waiting:
        checkpoint()
        block = waiting.popleft()
        if block.count == 1 or nearness.is_snug(block):
            done.append(block)
        elif len(done) + len(waiting) + 2 > MOST_BOXES:
            done.append(block)
            loose.append(block)
        else:
            waiting += block.cut(evenly=False)
    return done, loose


def _within(voxels: Voxels, ball: Array, room: float) -> tuple[NDArray[np.float32], _Grid]:
    """[voxel, coordinate]: the centres of the cubes in a ball, or else of the nearest one.

    They are in units of a cube's side, and shifted to leave `room` metres below the lowest.
    """
    side, middle = voxels.side, voxels.middle
    centres = voxels.cells.T.astype(np.float32, order="C")
    offsets = centres - ((middle + ball[:3]) / side - 0.5).astype(np.float32)[:, None]
    squares = np.einsum("iv,iv->v", offsets, offsets)
    if not (inside := squares <= max((ball[3] / side + 1) ** 2, squares.min())).all():
        centres = centres.compress(inside, axis=1)
    lowest = centres.min(axis=1) - np.ceil(room / side)
    centres -= (lowest - 0.5).astype(np.float32)[:, None]
    grid = _Grid(side * lowest.astype(float) - middle, side, centres.max(axis=1).astype(float))
    return np.ascontiguousarray(centres.T), grid


class _Nearness:
    """Which cells of a regular grid are near a cube. `cell` is their side, in metres."""

    def __init__(self, centres: NDArray[np.float32], grid: _Grid, ball: Array, cell: float) -> None:
        extent = (grid.highest + 1) * grid.side
        cell = max(cell, (extent.prod() / _MOST_CELLS) ** (1 / 3))
        x, y, z = (extent / cell).astype(int) + _PAD + 1
        self._centres, self._scale = centres, float(grid.side / cell)
        self._bits = np.zeros((x, y, z // 64 + 1), np.int64)
        mark_cells(centres, self._scale, self._bits)
        self._close = _widened(self._bits)
        self._near = _widened(self._close)
        self._reach = np.r_[ball[:3] - grid.origin, ball[3]] / cell

    def strays(self) -> Mask:
        """[voxel]: whether it stands alone."""
        strays = np.empty(len(self._centres), bool)
        find_strays(self._centres, self._scale, self._bits, strays)
        return strays

    def is_snug(self, block: Block) -> bool:
        """Whether a block's box stays within two cells of the cubes, and mostly within one."""
        return is_snug(block.box, self._scale, self._close, self._near, self._reach)


def _widened(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """A copy in which the 26 neighbours of each set bit are set too. The border has to be empty."""
    before, (_, y, words) = bits.view(np.uint64).ravel(), bits.shape
    wide: Any = before | before << 1 | before >> 1
    wide[1:] |= before[:-1] >> 63
    wide[:-1] |= before[1:] << 63
    for step in (words, y * words):
        before = wide.copy()
        wide[step:] |= before[:-step]
        wide[:-step] |= before[step:]
    return np.asarray(wide.view(np.int64).reshape(bits.shape))
