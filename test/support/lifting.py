"""A gantry that carries a part, for tests of supports."""

import numpy as np
from robots import collision, joint, link, urdf

from riem_planner import Robot

BELOW = 0.3
"""How far under the gantry's position the underside of a part is."""


def lifter(*parts, axes="xyz"):
    """A gantry whose joint positions are the centre of a small ball."""
    pieces, parent = [link("base")], "base"
    for name in axes:
        shape = collision('<sphere radius="0.01"/>') if name == axes[-1] else ""
        pieces.append(link(child := "hand" if shape else f"{name}_slide", 1.0, extra=shape))
        axis = np.eye(3)["xyz".index(name)]
        pieces.append(joint(name, parent, child, "prismatic", axis=axis, lower=-1, upper=1))
        parent = child
    return Robot.from_urdf(urdf(*pieces, *parts))


def carrying(part, *supports, **more):
    return {
        "scene": list(supports),
        "attached": [{"link_name": "hand", "object": part, "mass": 1, **more}],
        "allowed_contacts": [["part", support["id"]] for support in supports],
    }


def part_corners(height):
    return np.array([(-0.05, -0.05, -BELOW), (0.05, 0.05, height - BELOW)])
