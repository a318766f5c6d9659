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
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.kernel.boxes import (
    HIGH,
    LOW,
    SLICES,
    fit_box,
    part,
)
from riem_planner.collision.clouds.surrounds import PAD, Surrounds, VoxelFrame, centres_within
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
_REACH_STEP = 0.125
"""Metres to which the reach is rounded up, so that worlds with other loads can share a cover."""
_KEPT_COVERS = 4
_GRID_AXES = np.tile(np.eye(3, 5), (3, 1, 1))
_COVERS: WeakKeyDictionary[Voxels, dict[bytes, list["Block"]]] = WeakKeyDictionary()
_LOCK = threading.Lock()
"""Blocks share one array of voxels, which a cut reorders."""


class Block:
    """Some of a cloud's cubes, and a box round them.

    Attributes:
        count: of the cubes.
        is_loose: whether it had to be left spanning free space, since there were too many boxes.
    """

    def __init__(self, centres: NDArray[np.float32], grid: VoxelFrame, guess: Array) -> None:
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
    centres, grid = centres_within(voxels, ball, PAD * cell)
    surrounds = Surrounds(centres, grid, ball, cell)
    # Strays get boxes of their own at once, since cutting them off would shred the rest.
    blocks = [Block(some, grid, _GRID_AXES[0]) for some in surrounds.clumps(MOST_BOXES // 2)]
    blocks, loose = _made_snug(blocks, surrounds)
    for block in loose:
        block.is_loose = True
    if closely:
        surrounds = Surrounds(centres, grid, ball, min(CLOSE_CELL, voxels.side))
        blocks, _ = _made_snug(blocks, surrounds)
    return blocks


def _made_snug(blocks: list[Block], surrounds: Surrounds) -> tuple[list[Block], list[Block]]:
    """The blocks, cut until they are snug or too many; and those of them that are not snug."""
    done, loose, waiting = list[Block](), [], deque(blocks)
    while waiting:
        checkpoint()
        block = waiting.popleft()
        if block.count == 1 or surrounds.is_snug(block.box):
            done.append(block)
        elif len(done) + len(waiting) + 2 > MOST_BOXES:
            done.append(block)
            loose.append(block)
        else:
            waiting += block.cut(evenly=False)
    return done, loose
