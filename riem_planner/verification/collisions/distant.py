"""The obstacles that a world left out as out of reach: that they stay so, and how far they are."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint, off_the_clock
from riem_planner.collision.travel import Curve
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.verification.collisions.gauge import Gauge, body_poses

_BATCH = 16


def require_out_of_reach(world: World, curve: Curve, duration: float) -> None:
    """Refuse a motion that slides beyond the range for which the world's reach was worked out."""
    for joint, (lowest, highest) in world.distant.ranges.items():
        with off_the_clock():
            from scipy.interpolate import PPoly  # slow to import, and only slides need it
        own = PPoly(curve.c[..., joint], curve.x)
        turns = own.derivative().roots()
        positions = own(np.r_[0.0, duration, own.x, turns[np.isfinite(turns)]].clip(0, duration))
        if not lowest <= positions.min() <= positions.max() <= highest:
            raise PlannerError(
                f"the motion takes {world.robot.joint_names[joint]!r} beyond its range, so it "
                f"cannot be shown to keep clear of {world.distant.solids[0].link!r}.",
                Status.COLLISION,
            )


def nearest_distant(world: World, positions: Array, least: float) -> float:
    """The least distance to such an obstacle at any row of positions, if that is under `least`.

    Otherwise `least`. Usually something else is nearer than they can be, and none is measured.
    """
    distant = world.distant
    if not (distant.gaps < least).any():
        return least
    poses, count = body_poses(world.robot, positions), len(distant.moving)
    rows, movers = np.divmod(np.arange(len(positions) * count), count)
    candidates = [distant.solids[index] for index in np.flatnonzero(distant.gaps < least)]
    others, own = np.divmod(np.arange(len(candidates) * count), count)
    sides = np.column_stack([own, count + others])
    gauge = Gauge([*distant.moving, *candidates], sides, checkpoint)
    for index, gap in enumerate(distant.gaps):
        if gap >= least:
            break
        checkpoint()
        pairs = index * count + movers
        bounds = gauge.rough(poses, rows, pairs)
        waiting = np.argsort(bounds)
        while len(waiting := waiting[bounds[waiting] < least]):
            batch, waiting = waiting[:_BATCH], waiting[_BATCH:]
            found = gauge.distances(poses, rows[batch], pairs[batch], np.full(len(batch), least))
            least = min(least, float(found.min()))
    return least
