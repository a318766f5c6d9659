"""Every pair of bodies that comes too close along a curve, by the verifier's proof."""

from dataclasses import replace
from typing import NamedTuple

import coal
import numpy as np
from scipy.interpolate import PPoly

from riem_planner.arrays import Array, Mask
from riem_planner.checking.report import Fault
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.travel import Travel
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.verification.collisions.gauge import Gauge, body_poses
from riem_planner.verification.collisions.proof import Encounter, Proof

MOST_PAIRS = 20
"""The search ends once so many pairs of bodies are at fault."""
_STEP, _MOST_STEPS = 0.002, 1000
"""Metres between the samples that look for a pair's worst moment, and their greatest number."""
_IN_COLLISION = (Status.START_IN_COLLISION, Status.GOAL_IN_COLLISION)


class Surroundings(NamedTuple):
    """What a World is made from. The clearance is lowered only near `known_postures`."""

    robot: Robot
    scene: Scene
    limits: Limits
    known_postures: list[tuple[str, Array]]


def collision_faults(
    cell: Surroundings, curve: PPoly, began: float
) -> tuple[list[Fault], list[str]]:
    """The faults along a curve that runs from 0, and what is not checked.

    `began` is the curve's start on the trajectory's clock.
    """
    duration = float(curve.x[-1])
    lowest, highest = Travel(curve, duration).corners
    lower, upper = np.minimum(cell.limits.lower, lowest), np.maximum(cell.limits.upper, highest)
    world = fitted_world(cell._replace(limits=replace(cell.limits, lower=lower, upper=upper)))
    faults: list[Fault] = []
    if not world.pair_count:
        return faults, list(world.warnings)
    links = np.array([solid.link for solid in world.pairing.solids])[world.pairing.pairs]
    left = np.ones(len(links), bool)
    while left.any():
        if len(faults) == MOST_PAIRS:
            return faults, [*world.warnings, f"collisions beyond those of {MOST_PAIRS} pairs."]
        proof = Proof(world, curve, duration, lambda: None)
        nested = None if faults else proof.nested_at_start()
        try:
            breach = proof.first_breach(left) if nested is None else Encounter(0.0, nested, 0.0)
        except PlannerError as error:  # too close to tell
            faults.append(Fault("collision", (), began, None, str(error).rstrip(".")))
            break
        if breach is None:
            break
        same = (links == links[breach.pair]).all(axis=1)
        later = proof.even_times(_STEP, _MOST_STEPS)
        times = np.r_[breach.time, later[later > breach.time]]
        faults.append(_fault(world, breach, same, curve(times), began + times))
        left &= ~same
    return faults, list(world.warnings)


def fitted_world(cell: Surroundings) -> World:
    """The world, fitted to those of the known postures that are not in collision."""
    try:
        return World(cell)
    except PlannerError as error:
        if error.status not in _IN_COLLISION:
            raise
    free = []
    for known in cell.known_postures:
        try:
            World(cell._replace(known_postures=[known]))
            free.append(known)
        except PlannerError as error:
            if error.status not in _IN_COLLISION:
                raise
    return World(cell._replace(known_postures=free))


def _fault(world: World, breach: Encounter, same: Mask, positions: Array, times: Array) -> Fault:
    """Measure the pairs of solids of two bodies from their first breach on, and word the worst."""
    pairing, (first, second) = world.pairing, world.pairing.solids_of(breach.pair)
    rows, pairs = (grid.ravel() for grid in np.meshgrid(range(len(times)), np.flatnonzero(same)))
    gauge, poses = (
        Gauge(pairing.solids, pairing.pairs, lambda: None),
        body_poses(world.robot, positions),
    )
    near = gauge.rough(poses, rows, pairs) <= breach.required + CONTACT
    rows, pairs = rows[near], pairs[near]
    gaps = gauge.distances(poses, rows, pairs, np.full(len(rows), breach.required + CONTACT))
    met = np.flatnonzero(gaps <= 0)
    for index in met[:: len(met) // _MOST_STEPS + 1]:
        posture = world.posture(positions[rows[index]])
        gaps[index] = -_depth(posture, *pairing.solids_of(pairs[index]))
    gap, time = float(gaps.min()), float(times[rows[gaps.argmin()]])
    required = max(float(breach.required) - CONTACT, 0.0)
    if not breach.required:
        what, time, excess = "start one within the other", float(times[0]), None
    elif pairing.skins[breach.pair]:
        what, excess = "may touch, but go into each other", None
    elif gap > 0 and required > CONTACT:
        what = f"come within {1e3 * gap:.3g} mm, where {1e3 * required:.3g} mm is asked,"
        excess = max(required - gap, 0.0)
    else:
        about = "up to " if first.mesh is not None or second.mesh is not None else ""
        about = "one voxel " if second.voxels else about
        what = f"collide, {about}{-1e3 * gap:.3g} mm deep" if gap < 0 else "touch"
        excess = max(required - gap, 0.0)
    message = f"{first.link!r} and {second.link!r} {what} at t = {time:.3f} s"
    if time - times[0] >= 1e-3:
        message += f"; they are too close from t = {times[0]:.3f} s"
    own = all(solid.link in world.robot.description.links for solid in (first, second))
    kind = "self_collision" if own else "collision"
    return Fault(kind, (first.link, second.link), time, excess, message)


def _depth(posture: Posture, first: Solid, second: Solid) -> float:
    """How deep the convex hulls of two solids overlap, in metres."""
    if cloud := posture.in_cloud(first, second):
        return cloud[0].depth(cloud[1])
    here, there = (posture.pose(solid) for solid in (first, second))
    places = [coal.Transform3s(pose.rotation, pose.translation) for pose in (here, there)]
    request, result = coal.DistanceRequest(), coal.DistanceResult()
    return max(-coal.distance(first.hull, places[0], second.hull, places[1], request, result), 0.0)
