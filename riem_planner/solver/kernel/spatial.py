"""Spatial algebra in the root frame, on packs.

A motion or a force is (linear, angular). A pose is a rotation, row by row, then a translation.
An inertia is (m, m c, xx, xy, xz, yy, yz, zz), with the moments about the frame's origin.
"""

import numpy as np

from riem_planner.lanes import Pack, cos_sin, formula

UPPER = np.triu_indices(3)
_SYMMETRIC = np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])


def cross(a: Pack, b: Pack) -> Pack:
    """The cross product, for use inside formulas."""
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]


def _shifted(moments: Pack, a: Pack, b: Pack) -> Pack:
    """The upper triangle of moments + 2 (a·b) 1 − a bᵀ − b aᵀ."""
    result = moments - np.outer(a, b) - np.outer(b, a)
    result[np.diag_indices(3)] += 2 * (a @ b)
    return result[UPPER]


@formula
def compose(parent: Pack, child: Pack) -> Pack:
    rotation = parent[:9].reshape(3, 3)
    return [*(rotation @ child[:9].reshape(3, 3)).flat, *(rotation @ child[9:] + parent[9:])]


@formula
def turn(pose: Pack, angle: Pack) -> Pack:
    """The pose turned about its own z axis."""
    cos, sin = cos_sin(angle)
    x, y, z = pose[:9].reshape(3, 3).T
    return [*np.array([x * cos + y * sin, y * cos - x * sin, z]).T.flat, *pose[9:]]


@formula
def slide(pose: Pack, distance: Pack) -> Pack:
    """The pose moved along its own z axis."""
    return [*pose[:9], *(pose[9:] + pose[2:9:3] * distance)]


@formula
def turning_axis(pose: Pack) -> Pack:
    return [*cross(pose[9:], pose[2:9:3]), *pose[2:9:3]]


@formula
def sliding_axis(pose: Pack) -> Pack:
    return [*pose[2:9:3], 0, 0, 0]


@formula
def place_inertia(pose: Pack, inertia: Pack) -> Pack:
    """A body's inertia, given in its own frame, in the root frame."""
    rotation, origin = pose[:9].reshape(3, 3), pose[9:]
    mass, moment = inertia[0], rotation @ inertia[1:4]
    moments = _shifted(
        rotation @ inertia[_SYMMETRIC] @ rotation.T, origin, moment + origin * (0.5 * mass)
    )
    return [mass, *(moment + origin * mass), *moments]


@formula
def momentum(inertia: Pack, motion: Pack) -> Pack:
    linear, angular, moment = motion[:3], motion[3:], inertia[1:4]
    return [
        *(linear * inertia[0] + cross(angular, moment)),
        *(inertia[_SYMMETRIC] @ angular + cross(moment, linear)),
    ]


@formula
def inertia_rate(inertia: Pack, motion: Pack) -> Pack:
    """How fast the inertia of a body changes under a motion m: m ×* I − I m ×."""
    linear, angular, moment = motion[:3], motion[3:], inertia[1:4]
    turned = np.array([cross(angular, column) for column in inertia[_SYMMETRIC]])
    moments = _shifted(turned + turned.T, moment, linear)
    return [0, *(linear * inertia[0] + cross(angular, moment)), *moments]


@formula
def cross_motion(a: Pack, b: Pack) -> Pack:
    """a × b."""
    return [*(cross(a[3:], b[:3]) + cross(a[:3], b[3:])), *cross(a[3:], b[3:])]


@formula
def cross_force(motion: Pack, force: Pack) -> Pack:
    """motion ×* force."""
    linear, angular = motion[:3], motion[3:]
    return [
        *cross(angular, force[:3]),
        *(cross(angular, force[3:]) + cross(linear, force[:3])),
    ]
