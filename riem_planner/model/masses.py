"""Estimating the masses that a URDF lacks, so that the robot has a metric to be planned on."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array, Mask
from riem_planner.errors import PlannerError
from riem_planner.model.description import Description, Link
from riem_planner.model.shape_inertia import shape_inertia
from riem_planner.model.tree import Tree

DENSITY = 1000.0
"""kg/m³, of every shape whose mass is estimated."""
_THICKNESS = 0.03
"""The radius of a link that has no shape, as a share of the length of all links."""
_THINNEST = 0.01
"""Metres."""
_MOST_ESTIMATED = 0.5
"""A joint's torque is unknown if estimates make up more than this share of its inertia."""
_POSTURES = 4


def with_estimates(tree: Tree, model: pin.Model, armature: Array) -> Description | None:
    """Give the description with estimates in place of missing masses; None if it has enough.

    It has too few if some motion moves no inertia, or if most of the moving bodies that have a
    shape have no mass. `model` is the tree's, with the robot's own payload.
    """
    bodies = _links_of_bodies(tree)
    empty = [body for body, links in bodies.items() if not any(link.mass for link in links)]
    shaped = [body for body, links in bodies.items() if any(link.shapes for link in links)]
    idle = _idle_joints(tree, model, armature)
    if not idle.any() and 2 * len(set(empty) & set(shaped)) <= len(shaped):
        return None
    description = tree.description
    estimates = {link.name: link for body in empty for link in _filled(bodies[body], tree, body)}
    moved = abs(tree.coupling.T[idle]) @ tree.carries
    for body in (1 + np.flatnonzero(moved.any(axis=0))).tolist():
        moments = np.linalg.eigvalsh(tree.model.inertias[body].inertia)
        if body not in empty and moments[0] <= 1e-9 * moments[-1]:
            heaviest = max(bodies[body], key=lambda link: link.mass)
            estimates[heaviest.name] = _spread_out(heaviest, description)
    return replace(description, links=description.links | estimates)


def unknown_torques(given: Tree, estimated: Tree, armature: Array) -> Mask:
    """Tell for each planned joint whether its inertia is mostly a matter of estimates."""
    known, whole = (
        sum(_mass_matrix(tree, tree.model, armature, k).diagonal() for k in range(_POSTURES))
        for tree in (given, estimated)
    )
    return np.asarray(known < (1 - _MOST_ESTIMATED) * whole) | _moves_no_mass(given, given.model)


def mass_warnings(tree: Tree, model: pin.Model, armature: Array, unknown: Mask) -> list[str]:
    """Warn of estimates and of massless bodies. Refuse a robot whose mass matrix is singular."""
    description, planned = tree.description, np.array(tree.selection.planned)
    if (idle := _idle_joints(tree, model, armature)).any():
        raise PlannerError(
            f"the mass matrix is singular: {_listed('joint', planned[idle].tolist())} can move "
            "without moving any inertia. Give the links their <inertia>, give 'armature', or lock "
            "the joint."
        )
    warnings = [
        f"link {description.joints[name].child!r} moves but has no mass; it counts as 0."
        for body, name in enumerate(tree.selection.moving, 1)
        if model.inertias[body].mass == 0
    ]
    if links := [link.name for link in description.links.values() if link.estimated]:
        cause = (
            f"the URDF gives no mass or no inertia for {_listed('link', links)}, so an estimate "
            "from the shapes stands in"
        )
        where = "" if unknown.all() else f" for {_listed('joint', planned[unknown].tolist())}"
        parts = (
            f"torque is unchecked{where}, whatever the load: " * bool(unknown.any()),
            f"{cause}. Efforts are not the real arm's. ",
            "Where given masses prevail, torque limits are kept for this estimate. "
            * (not unknown.all()),
            "To check torque, give each link its <inertial>.",
        )
        warnings.append("".join(parts))
    return warnings


def _links_of_bodies(tree: Tree) -> dict[int, list[Link]]:
    """The links of each rigid body that moves."""
    bodies = defaultdict(list)
    for link in tree.description.links.values():
        if body := tree.body_of(link.name):
            bodies[body].append(link)
    return dict(bodies)


def _mass_matrix(tree: Tree, model: pin.Model, armature: Array, posture: int = 0) -> Array:
    """M at one of a series of postures that are in no way special."""
    q = np.sin((1 + posture) * (1.0 + np.arange(len(armature))))
    upper = np.triu(pin.crba(model, model.createData(), tree.coupling @ q + tree.offset))
    mass = tree.coupling.T @ (upper + np.triu(upper, 1).T) @ tree.coupling + np.diag(armature)
    if not np.isfinite(mass).all():
        raise PlannerError("the masses, inertias or lengths are too large to compute with.")
    return np.asarray(mass)


def _moves_no_mass(tree: Tree, model: pin.Model) -> Mask:
    masses = np.array([inertia.mass for inertia in model.inertias][1:])
    return np.asarray(abs(tree.coupling.T) @ tree.carries @ masses == 0)


def _idle_joints(tree: Tree, model: pin.Model, armature: Array) -> Mask:
    """[joint]: whether it takes part in a motion that moves no inertia."""
    moments, modes = np.linalg.eigh(_mass_matrix(tree, model, armature))
    free = np.linalg.norm(modes[:, moments <= 1e-14 * moments[-1]], axis=1) > 0.1
    return np.asarray(free | _moves_no_mass(tree, model))


def _solid(link: Link, description: Description) -> pin.Inertia | None:
    """The inertia of all of a link's shapes at 1 kg/m³. None if they have no volume."""
    found = (shape_inertia(shape, description) for shape in link.shapes)
    parts = [part for part in found if part is not None]
    return sum(parts[1:], parts[0]) if parts else None


def _filled(links: list[Link], tree: Tree, body: int) -> list[Link]:
    """The links of a massless body that get a mass: those with shapes, or else its first."""
    description = tree.description
    solids = [(link, _solid(link, description)) for link in links]
    if all(solid is None for _, solid in solids):
        first = description.joints[tree.model.names[body]].child
        solids = [(description.links[first], _skeleton(links, tree))]
    return [
        replace(
            link,
            mass=DENSITY * solid.mass,
            centre=np.array(solid.lever),
            tensor=DENSITY * np.array(solid.inertia),
            estimated=True,
        )
        for link, solid in solids
        if solid is not None
    ]


def _skeleton(links: list[Link], tree: Tree) -> pin.Inertia:
    """A body with no shape, at 1 kg/m³: a ball at its joint, and a rod to each joint on it."""
    joints, names = tree.description.joints.values(), {link.name for link in links}
    lengths = (np.linalg.norm(j.placement.translation) for j in joints if tree.body_of(j.parent))
    radius = max(_THICKNESS * float(sum(lengths)), _THINNEST)
    total = pin.Inertia.FromSphere(4 / 3 * np.pi * radius**3, radius)
    for joint in (joint for joint in joints if joint.parent in names):
        parent = tree.model.frames[tree.frames[joint.parent]].placement
        start, span = parent.translation, parent.rotation @ joint.placement.translation
        if (length := float(np.linalg.norm(span))) > 0:
            rod = pin.Inertia.FromCylinder(np.pi * radius**2 * length, radius, length)
            along = pin.Quaternion.FromTwoVectors(np.array([0.0, 0.0, 1.0]), span).matrix()
            total = total + pin.SE3(along, start + span / 2).act(rod)
    return total


def _spread_out(link: Link, description: Description) -> Link:
    """A point mass or a thin rod with its mass spread over its shapes, or else over a ball."""
    solid = _solid(link, description)
    if solid is None:
        radius = (3 * link.mass / (4 * np.pi * DENSITY)) ** (1 / 3)
        solid = pin.Inertia.FromSphere(1.0, radius)
    tensor = link.tensor + link.mass / solid.mass * solid.inertia
    return replace(link, tensor=tensor, estimated=True)


def _listed(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"
