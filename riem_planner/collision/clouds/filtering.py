"""Taking the points out of a cloud that lie on solids: the robot's own, or known objects."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pinocchio as pin

from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.cages import cage_of, moved_cage, patch_cage
from riem_planner.collision.clouds.kernel.nearness import drop_caged, list_within
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.fitting import OBJECT_FIT
from riem_planner.collision.shapes.pieces import Patch
from riem_planner.collision.shapes.solids import Solid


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
    balls = np.array([cage[0] for _, cage in cages])
    centres, radii = balls[:, :3], balls[:, 3:] + voxels.margin
    corners = np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])
    rows, kept = np.empty(len(voxels.points), np.int64), voxels.kept.copy()
    rows = rows[: list_within(voxels.points, corners, rows)]
    for name, cage in cages:
        checkpoint()
        if count := drop_caged(voxels.points, rows, kept, cage, voxels.margin):
            taken[name] += count
    return voxels.only(kept) if taken else voxels, taken
