"""The clearance of each pair of solids, where a scene pads the links differently."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.pairing import Pairing
from riem_planner.collision.scene import Scene
from riem_planner.model.robot import Robot


def pair_clearances(robot: Robot, scene: Scene, pairing: Pairing) -> Array:
    """[pair]: the scene's clearance in m, or with paddings the larger of those of the two solids.

    A carried object has the largest padding on the body that holds it.
    """
    if not scene.paddings:
        return np.full(len(pairing.pairs), scene.clearance)
    links, paddings = robot.description.links, dict(scene.paddings)
    of_body = np.zeros(robot.model.njoints)
    for link in paddings.keys() & links.keys():
        if body := robot.tree.body_of(link):
            of_body[body] = max(of_body[body], paddings[link])
    own = [
        paddings.get(s.link, 0.0) if s.link in links else of_body[s.body] for s in pairing.solids
    ]
    return np.asarray(np.array(own)[pairing.pairs].max(axis=1, initial=0).clip(0, scene.clearance))
