"""Straight ways out of a tight place, such as a pin's out of its nest.

Random samples almost never find such a way: all the joints have to move together so that the part
neither tilts nor drifts. But nests, slots and shelves are built to be left along an axis.
"""

from collections.abc import Iterator

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.world import World

TIGHT = 0.012
"""A place is tight if some pair has less than this above its required distance, in metres."""
_STEP = 0.015
"""Metres between the postures of a way out."""
_MOST_STEPS = 40
_MOST_BODIES = 3
_NEWTON_STEPS = 3
_LAST_MOVE = 5e-3
"""A step of Newton's that is shorter leaves an error of about its square."""
_DAMPING = 1e-6
_DAMPED = _DAMPING * np.eye(6)
_LONGEST_MOVE = 0.3
"""Of a joint in one step, in rad or m. A longer one means that the arm is near a singularity."""


def ways_out(world: World, end: Array) -> Iterator[Iterator[Array]]:
    """Postures that move a body, which is tight at `end`, along a line and without turning it.

    The lines are the axes of the root frame, of the tight shape, and of what it is close to.
    Nothing here is checked for collisions.
    """
    near, posture = world.rooms(end[None], TIGHT), world.posture(end)
    tightest: dict[int, tuple[Solid, Solid]] = {}
    for index in np.argsort(near.distance, kind="stable"):
        if near.distance[index] < TIGHT:
            other, moving = sorted(world.solids(near.pair[index]), key=lambda solid: solid.body)
            tightest.setdefault(moving.body, (moving, other))
    for body in sorted(tightest, reverse=True)[:_MOST_BODIES]:
        moving, other = tightest[body]
        axes = np.vstack([posture.pose(moving).rotation.T, posture.pose(other).rotation.T])
        directions: list[Array] = []
        for axis in (*np.eye(3), *axes):
            if all(abs(axis @ known) < 1 - _DAMPING for known in directions):
                directions += [axis, -axis]
        for direction in directions:
            yield _along(world, end, moving, direction)


def _along(world: World, q: Array, solid: Solid, direction: Array) -> Iterator[Array]:
    """Postures one step apart, for as long as the arm can follow the line."""
    origin, before, limits = _placed(world, q, solid)[0], q, world.limits
    for step in range(1, _MOST_STEPS + 1):
        target = origin.translation + step * _STEP * direction
        before, q = q, 2 * q - before
        for _ in range(_NEWTON_STEPS):
            pose, jacobian = _placed(world, q, solid)
            turn = pin.log3(origin.rotation @ pose.rotation.T)
            miss = np.concatenate([target - pose.translation, turn])
            move = np.linalg.solve(jacobian @ jacobian.T + _DAMPED, miss) @ jacobian
            q = np.minimum(np.maximum(q + move, limits.lower), limits.upper)
            if move @ move < _LAST_MOVE**2:
                break
        if not _DAMPING < abs(q - before).max() < _LONGEST_MOVE:
            return
        yield q


def _placed(world: World, q: Array, solid: Solid) -> tuple[pin.SE3, Array]:
    """A shape's pose, and its Jacobian by the planned joints."""
    robot = world.robot
    model, data = robot.model, robot.tree.data
    pin.computeJointJacobians(model, data, robot.coupling @ q + robot.offset)
    jacobian = pin.getFrameJacobian(
        model, data, solid.body, solid.placement, pin.LOCAL_WORLD_ALIGNED
    ).reshape(6, -1)
    return data.oMi[solid.body] * solid.placement, jacobian @ robot.coupling
