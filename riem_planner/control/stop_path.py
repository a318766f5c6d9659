"""The path ahead of a moving arm, in the form that the search for a stop reads."""

import numpy as np
from numpy.polynomial import polynomial

from riem_planner.arrays import Array
from riem_planner.control.kernel.steps import TERMS, Path
from riem_planner.control.reference import Reference
from riem_planner.curves.spline import interpolation
from riem_planner.model.robot import Robot, smooth_torques

_LONGEST_PIECE = 0.2
"""In rad or m of any joint. Over so little, a polynomial follows the torques closely."""
_DEGREE = 6
_NODES = (1 - np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)) / 2
_FIT = interpolation(_NODES)
_LOOKS = np.linspace(0, 1, 16, endpoint=False)
"""Where on each piece gravity's torque is compared with what the motors can hold."""


def edges_from(reference: Reference, begin: float) -> Array:
    """The reference's times from `begin` on, with more between those that are far apart."""
    times = np.hstack([begin, reference.times[reference.times > begin]])
    lengths = np.diff(times)
    speeds = abs(reference.curve(times[:-1] + _NODES[:, None] * lengths, 1)).max(axis=(0, 2))
    pieces = np.ceil(speeds * lengths / _LONGEST_PIECE).clip(1)
    counted = np.hstack([0, pieces.cumsum()])
    return np.asarray(np.interp(np.arange(counted[-1] + 1), counted, times))


def tabulate(robot: Robot, reference: Reference, edges: Array) -> Path:
    """The motion and the torques between these edges, as polynomials."""
    lengths, limits = np.diff(edges), robot.limits
    terms = np.zeros((len(lengths), _DEGREE + 1, TERMS, len(robot.damping)))
    factorial = 1.0
    for power in range(5):  # Taylor's series of q′, which ends here
        terms[:, power, 0] = reference.curve(edges[:-1], power + 1) / factorial
        factorial *= power + 1
    powers = np.arange(_DEGREE + 1)[:, None, None]
    terms[:, :-1, 1:2] = (powers * terms[:, :, 0:1])[:, 1:]
    terms[:, :-1, 2:3] = (powers * terms[:, :, 1:2])[:, 1:]
    torques = _torques(robot, reference, edges)
    fitted = np.einsum("kn,pntj->pktj", _FIT, torques - torques[:, :1])
    fitted[:, 0] = torques[:, 0]
    terms[:, :, 3:6] = fitted / lengths[:, None, None, None] ** powers
    terms[:, :-1, 6:9] = (powers * terms[:, :, 3:6])[:, 1:]
    flat = terms.reshape(len(lengths), _DEGREE + 1, -1)
    bounds = [limits.acceleration, limits.jerk, limits.effort - robot.friction, limits.effort_rate]
    scratch, work = np.zeros(flat.shape[2]), np.zeros(1, np.int64)
    return Path(edges.copy(), flat, np.array(bounds), robot.damping.copy(), scratch, work)


def _torques(robot: Robot, reference: Reference, edges: Array) -> Array:
    """[piece, node, term, joint]: the terms m, c and g of the torque along the path.

    A piece's last node is the next one's first.
    """
    inner = edges[:-1, None] + np.diff(edges)[:, None] * _NODES[:-1]
    q, v, a = (reference.curve(np.append(inner, edges[-1]), order) for order in range(3))
    gravity = robot.gravity_torque(q)
    inertial = smooth_torques(robot, q, np.zeros_like(v), v) - gravity
    planned = smooth_torques(robot, q, v, a) - gravity - robot.damping * v
    nodes = _DEGREE * np.arange(len(inner))[:, None] + np.arange(_DEGREE + 1)
    return np.stack([inertial, planned, gravity], axis=1)[nodes]


def resting_stretches(path: Path, share: float) -> list[tuple[float, float]]:
    """The first and last place of each stretch where `share` of the torques holds the arm."""
    pieces, _, width = path.terms.shape
    gravity = path.terms.reshape(pieces, -1, TERMS, width // TERMS)[:, :, 5]
    along = np.diff(path.edges)[:, None] * _LOOKS
    torques = polynomial.polyvander(along, _DEGREE) @ gravity
    excess = (abs(torques) - share * path.limits[2]).max(axis=2).ravel()
    places, held = (path.edges[:-1, None] + along).ravel(), excess <= 0
    before = np.flatnonzero(held[:-1] != held[1:])
    part = excess[before] / (excess[before] - excess[before + 1])
    bounds = list(places[before] + part * (places[before + 1] - places[before]))
    if held[0]:
        bounds.insert(0, path.edges[0])
    if held[-1]:
        bounds.append(path.edges[-1])
    return list(zip(bounds[::2], bounds[1::2], strict=True))
