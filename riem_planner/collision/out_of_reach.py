"""Finding the obstacles that nothing can come near, so that they are not fitted or paired.

The bound holds at any angle of every turning joint, whatever its limits. It relies on the range of
each sliding joint, so the verdict checks that a motion stays within those.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.recent import remembered
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.pieces import CORNERS
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot

_MARGIN = 0.1
"""Metres beyond twice the clearance. The solver's barrier and the route search look less far."""
_OVERRUN = 0.05
"""How far beyond its range a joint is allowed for, in metres or radians."""


class OutOfReach(NamedTuple):
    """The obstacles that are left out of a world, and what that relies on.

    Attributes:
        solids: the obstacles, the nearest first.
        gaps: [solid]: in metres, the least distance that anything can come to it, from below.
        moving: the solids that they would have been paired with: links and carried objects.
        ranges: for each planned joint that drives a slide, the positions that it stays between.
        reach: the centre and radius of a ball, beyond which all is out of reach; None if unknown.
    """

    solids: list[Solid]
    gaps: Array
    moving: list[Solid]
    ranges: dict[int, tuple[float, float]]
    reach: Array | None = None


def out_of_reach(
    robot: Robot, limits: Limits, ends: Array, links: Sequence[Solid], scene: Scene
) -> OutOfReach:
    """Those of a scene's solids that stay well beyond the clearance from all that moves.

    Args:
        ends: [row, planned joint]: positions that have to be allowed for, even outside `limits`.
        links: the robot's own solids.
    """
    moving = [solid for solid in (*links, *scene.solids) if solid.body > 0]
    fixed = [solid for solid in scene.solids if solid.body == 0]
    nothing = OutOfReach([], np.zeros(0), moving, {})
    if not moving or not fixed:
        return nothing
    lowest = np.vstack([limits.lower, ends]).min(axis=0) - _OVERRUN
    highest = np.vstack([limits.upper, ends]).max(axis=0) + _OVERRUN
    joints = robot.description.joints
    slides = [not joints[name].angular for name in robot.tree.selection.moving]
    drivers = np.flatnonzero(robot.coupling[slides].any(axis=0)).tolist()
    if not np.isfinite((highest - lowest)[drivers]).all():
        return nothing
    ranges = {joint: (lowest[joint], highest[joint]) for joint in drivers}
    key = "swept balls", *moving, *ranges.values()
    low, high, largest, ball = remembered(
        robot.tree, key, lambda: _envelope(*_swept_balls(robot, moving, lowest, highest))
    )
    enough = 2 * scene.clearance + _MARGIN
    reach = np.array([*ball[:3], ball[3] + enough])
    # A primitive whose centre is within reach needs no closer look.
    origins = np.array([solid.frame[3] for solid in fixed])
    beyond = np.linalg.norm(origins - origins.clip(low, high), axis=1) - largest > enough
    if not (fixed := [one for one, out in zip(fixed, beyond, strict=True) if out or one.mesh]):
        return nothing._replace(reach=reach)
    lows, highs = np.array([solid.bounds for solid in fixed]).swapaxes(0, 1)
    gaps = np.linalg.norm(np.maximum(lows - high, low - highs).clip(0), axis=1) - largest
    far = [index for index in np.argsort(gaps) if gaps[index] > enough]
    if not far:
        return nothing._replace(reach=reach)
    return OutOfReach([fixed[index] for index in far], gaps[far], moving, ranges, reach)


def _envelope(centres: Array, radii: Array) -> tuple[Array, Array, float, list[float]]:
    """The corners of the box round the balls' centres, the largest radius, and a ball round all."""
    low, high = centres.min(axis=0), centres.max(axis=0)
    radius = (np.linalg.norm(centres - (low + high) / 2, axis=1) + radii).max()
    return low, high, radii.max(), [*(low + high) / 2, radius]


def _swept_balls(
    robot: Robot, moving: list[Solid], lowest: Array, highest: Array
) -> tuple[Array, Array]:
    """Centres and radii of balls in the root frame, whose convex hull holds all that moves.

    From the tips to the root, each joint replaces the balls on its body by balls on its parent
    that hold them at any position of the joint.
    """
    balls: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
    for solid in moving:
        balls[solid.body].append((solid.ball[0][None], np.array([solid.ball[1]])))
    for body, name in reversed(list(enumerate(robot.tree.selection.moving, 1))):
        if body not in balls:
            continue
        centres, radii = map(np.concatenate, zip(*balls[body], strict=True))
        joint = robot.description.joints[name]
        if joint.angular:
            on_axis = np.outer(centres @ joint.axis, joint.axis)
            centres, radii = on_axis, radii + np.linalg.norm(centres - on_axis, axis=1)
        else:
            driver = abs(robot.coupling[body - 1]).argmax()
            ratio, offset = robot.coupling[body - 1, driver], robot.offset[body - 1]
            stops = np.array([lowest[driver], highest[driver]]) * ratio if ratio else np.zeros(2)
            box = centres.min(axis=0) + (CORNERS + 0.5) * np.ptp(centres, axis=0)
            centres = np.vstack([box + (stop + offset) * joint.axis for stop in stops])
            radii = np.full(len(centres), radii.max())
        placement = robot.model.jointPlacements[body]
        centres = centres @ placement.rotation.T + placement.translation
        balls[robot.model.parents[body]].append((centres, radii))
    centres, radii = map(np.concatenate, zip(*balls[0], strict=True))
    return centres, radii
