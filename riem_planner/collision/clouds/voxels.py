"""A cloud of points, and the solid cubes that hold them."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.collision.clouds.kernel.grid import FARTHEST_CELL, fill_tree, survey, write_keys
from riem_planner.errors import PlannerError

MAX_POINTS = 10_000_000


class Voxels:
    """Each cube of a grid that holds a point. The grid has a corner at the origin.

    Args:
        points: [point, coordinate], in metres. Those that are not finite are skipped.
        side: of a cube, in metres.
        margin: how near to a solid a point has to be to count as a part of it, in metres.

    Attributes:
        kept: [point]: whether it counts.
        skipped: the number of points that are not finite.
        is_final: whether the robot is known not to be among the points that count.
        warnings: about the points that were taken out before it became final.
        bounds: the lowest and the highest corner of a box round the cubes of all finite points.
        middle: of that box.
    """

    def __init__(self, points: Any, side: float, margin: float = 0.0) -> None:
        require_few_points(len(points))
        self.points: Array = np.array(points, float, order="C").reshape(-1, 3)
        self.side, self.margin = float(side), float(margin)
        self.is_final = False
        self.warnings: tuple[str, ...] = ()
        self.kept: Mask = np.empty(len(self.points), bool)
        extremes = np.repeat([[np.inf], [-np.inf]], 3, axis=1)
        survey(self.points, self.kept, extremes)
        self.skipped = len(self.points) - int(np.count_nonzero(self.kept))
        cells = np.zeros((2, 3)) if self.is_empty else np.floor(extremes / side)
        if abs(cells).max() >= FARTHEST_CELL:
            raise PlannerError(
                f"a point is {abs(extremes).max():g} m out, which is over {FARTHEST_CELL:,} "
                "voxels. Give the points in metres, and crop them to the arm's surroundings."
            )
        self.bounds: Array = side * np.array([cells[0], cells[1] + 1])
        self.middle: Array = self.bounds.mean(axis=0)

    @property
    def is_empty(self) -> bool:
        """Whether no point counts."""
        return not self.kept.any()

    def only(self, kept: Mask) -> "Voxels":
        """A copy in which fewer of the points count. It has the same `bounds`."""
        other = copy.copy(self)
        other.kept = kept
        vars(other).pop("tree", None)
        return other

    def as_final(self, warnings: Sequence[str] = ()) -> "Voxels":
        """The same voxels with more warnings. No request takes the robot out of them."""
        other = self if self.is_final and not warnings else copy.copy(self)
        other.is_final, other.warnings = True, (*self.warnings, *warnings)
        return other

    @cached_property
    def tree(self) -> NDArray[np.int32]:
        """[node, 6]: see `kernel.grid`."""
        keys = np.empty(np.count_nonzero(self.kept), np.int64)
        write_keys(self.points, self.kept, self.side, keys)
        keys.sort()
        keys = keys.compress(np.r_[True, keys[1:] != keys[:-1]])
        tree = np.empty((len(keys) + (len(keys) + 1) // 3, 6), np.int32)
        fill_tree(keys, tree)
        return tree

    @property
    def cells(self) -> NDArray[np.int32]:
        """[voxel, coordinate]: each cube's lowest corner, in units of `side`."""
        return self.tree[(len(self.tree) + 2) // 4 :, :3]

    def coarser(self, most: int) -> tuple[NDArray[np.int32], float]:
        """The cells and the side of at most `most` cubes that hold these, for a drawing."""
        cells, side = self.cells, self.side
        while len(cells) > most:
            # In Morton's order, the cells of one larger cube follow each other.
            cells, side = cells >> 1, 2 * side
            cells = cells[np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)]]
        return cells, side


def require_few_points(count: int) -> None:
    """Refuse a cloud that is too large. Readers call this as soon as they know its size."""
    if count > MAX_POINTS:
        raise PlannerError(
            f"it has {count:,} points or cells, and at most {MAX_POINTS:,} are accepted. Crop it "
            "to the arm's surroundings, or thin it out."
        )
