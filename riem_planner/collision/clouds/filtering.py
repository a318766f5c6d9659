"""Taking the points out of a cloud that lie on solids: the robot's own, or known objects."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.cages import cage_of, moved_cage, patch_cage
from riem_planner.collision.clouds.kernel.nearness import drop_caged, list_within
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.fitting import OBJECT_FIT
from riem_planner.collision.shapes.pieces import Patch
from riem_planner.collision.shapes.solids import Solid

_CELLS = 48
"""Along the longest side of the grid by which far points are passed over."""
_ROUNDING = 1e-6


def without_points_on(
    voxels: Voxels,
    placed: Iterable[tuple[Solid, pin.SE3]],
    patches: Mapping[Solid, Sequence[Patch]],
) -> tuple[Voxels, Counter[str]]:
    """The voxels of the points that are not within their margin of any of some solids.

    Also returns how many points each link or object has taken. A mesh counts as its convex pieces.

    Args:
        placed: each solid, and its pose in the frame of the points.
        patches: the pieces of those meshes that have been fitted already.
    """
    cages = []
    for solid, pose in placed:
        own = [cage_of(solid)]
        if solid.mesh:
            own = list(map(patch_cage, patches.get(solid) or solid.mesh.patches(*OBJECT_FIT)))
        cages += [(solid.link, moved_cage(cage, pose)) for cage in own]
    taken = Counter[str]()
    if not cages:
        return voxels, taken
    rows = _rows_near(voxels.points, np.array([cage[0] for _, cage in cages]), voxels.margin)
    kept = voxels.kept.copy()
    for name, cage in cages:
        checkpoint()
        if count := drop_caged(voxels.points, rows, kept, cage, voxels.margin):
            taken[name] += count
    return voxels.only(kept) if taken else voxels, taken


def _rows_near(points: Array, balls: Array, margin: float) -> NDArray[np.int64]:
    """The rows of the points within `margin` of some balls [ball, 4], and of a few others."""
    radii = balls[:, 3:] + (margin + _ROUNDING)
    lows, highs = balls[:, :3] - radii, balls[:, :3] + radii
    scale = _CELLS / float((highs - lows.min(axis=0)).max())
    origin = lows.min(axis=0) - 1.5 / scale  # so that the border stays unmarked
    firsts, lasts = (scale * (np.array([lows, highs]) - origin)).astype(int)
    marked = np.zeros(lasts.max(axis=0) + 2, bool)
    for first, end in zip(firsts.tolist(), (lasts + 1).tolist(), strict=True):
        marked[tuple(map(slice, first, end))] = True
    rows = np.empty(len(points), np.int64)
    return rows[: list_within(points, origin, scale, marked, rows)]
