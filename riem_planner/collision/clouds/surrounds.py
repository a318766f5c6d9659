"""The cubes of a cloud that are within reach, and the space that is near them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.clouds.kernel.boxes import find_strays, is_snug, mark_cells
from riem_planner.collision.clouds.voxels import Voxels

PAD = 3
"""Empty cells round a cloud."""
_MOST_WORDS = 1_500_000
"""Of 64 cells each. The cells are made larger if a cloud within reach would need more."""


class VoxelFrame(NamedTuple):
    """A place p among the voxels' centres is at `origin + side * p` in the solid's frame."""

    origin: Array
    side: float
    highest: Array
    """The greatest coordinates of the voxels' centres."""


def centres_within(
    voxels: Voxels, ball: Array, room: float
) -> tuple[NDArray[np.float32], VoxelFrame]:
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
    grid = VoxelFrame(side * lowest.astype(float) - middle, side, centres.max(axis=1).astype(float))
    return np.ascontiguousarray(centres.T), grid


class Surrounds:
    """Which cells of a regular grid are near a cube. `cell` is their side, in metres."""

    def __init__(
        self, centres: NDArray[np.float32], grid: VoxelFrame, ball: Array, cell: float
    ) -> None:
        extent = (grid.highest + 1) * grid.side
        while (extent / cell + (PAD, PAD, 64)).prod() > 64 * _MOST_WORDS:
            cell *= 1.1
        x, y, z = (extent / cell).astype(int) + PAD + 1
        self._centres, self._scale = centres, float(grid.side / cell)
        self._bits = np.zeros((x, y, z // 64 + 1), np.int64)
        mark_cells(centres, self._scale, self._bits)
        self._close = _widened(self._bits)
        self._near = _widened(self._close)
        self._reach = np.r_[ball[:3] - grid.origin, ball[3]] / cell

    def clumps(self, most: int) -> list[NDArray[np.float32]]:
        """The centres in groups: those of each cell that stands alone, and then all the others.

        If more than `most` cells stand alone, all the centres are one group.
        """
        strays = np.empty(len(self._centres), bool)
        find_strays(self._centres, self._scale, self._bits, strays)
        alone = self._centres[strays]
        cells, owners = np.unique(np.floor(self._scale * alone), axis=0, return_inverse=True)
        if not 0 < len(cells) <= most:
            return [self._centres]
        owners, others = owners.ravel(), self._centres.compress(~strays, axis=0)
        groups = np.split(alone[owners.argsort()], np.bincount(owners).cumsum()[:-1])
        return [*groups, others] if len(others) else groups

    def is_snug(self, box: Array) -> bool:
        """Whether a box stays within two cells of the cubes, and mostly within one."""
        return is_snug(box, self._scale, self._close, self._near, self._reach)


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
