"""The closest approach to the clouds, for a certificate. No verdict rests on it.

The solver's boxes stand too far out from the cubes to tell when that is. They only rule times out.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.clouds.measuring import CloudGauge
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.travel import Curve
from riem_planner.collision.world import World
from riem_planner.verification.collisions.gauge import body_poses

_RIVALS = 2
_WINDOW = 0.005
"""Metres by which a pair may be farther than the closest at the times of the grid, and yet win."""
_TRIALS = np.linspace(-1, 1, 13)


def least_cube_distance(world: World, curve: Curve, grid: Array, least: float) -> float:
    """The least distance found from a cloud near the times in `grid`, if it is under `least`."""
    pairing = world.pairing
    if not any(solid.voxels for solid in pairing.solids):
        return least
    positions, rivals, reach = curve(grid), [], least + _WINDOW
    poses, near = body_poses(world.robot, positions), world.contacts(positions, reach)
    parents = world.proxies.parents[near.pair]
    for pair in np.unique(parents).tolist()[::-1]:  # the hand is often closest
        solid, cloud = pairing.solids_of(pair)
        if cloud.voxels is None or pairing.skins[pair]:
            continue
        if len(rows := np.unique(near.sample[(parents == pair) & (near.distance < reach)])):
            bounds = CloudGauge(solid, cloud).bounds(_in_cloud(poses[rows], solid, cloud), reach)
            if (gap := bounds.min()) < reach:
                rivals.append((gap, int(rows[bounds.argmin()]), pair))
                reach = min(reach, gap + _WINDOW)
    for gap, row, pair in sorted(rivals)[:_RIVALS]:
        if gap < least + _WINDOW:
            solid, cloud = pairing.solids_of(pair)
            times = np.interp(row + _TRIALS, np.arange(len(grid)), grid)
            placed = _in_cloud(body_poses(world.robot, curve(times)), solid, cloud)
            gauge = CloudGauge(solid, cloud)
            least = min(least, gauge.distance(placed[gauge.bounds(placed, reach).argmin()], least))
    return least


def _in_cloud(poses: Array, solid: Solid, cloud: Solid) -> Array:
    """[row, 4, 4]: a solid's poses in a cloud's frame, from `body_poses`."""
    inverse = cloud.placement.inverse().homogeneous
    return np.asarray(inverse @ poses[:, solid.body] @ solid.placement.homogeneous)
