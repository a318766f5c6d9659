"""Adding a carried load to a Pinocchio model."""

from collections.abc import Mapping

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import (
    blaming,
    choice,
    components,
    non_negative,
    number,
    numbers,
    record,
    sequence,
)
from riem_planner.model.description import Link
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS, inertia_tensor
from riem_planner.model.tree import Tree


def add_payload(model: pin.Model, tree: Tree, payload: object) -> tuple[pin.Model, Link]:
    """A model that also carries {frame, mass, com, inertia}, and the load, named as its frame."""
    given = record(payload, "payload", ("frame", "mass"), ("com", "inertia"))
    frame = model.frames[tree.frames[choice(given["frame"], tree.frames, "payload frame")]]
    if frame.parentJoint == 0:
        raise PlannerError(
            f"no planned joint moves the payload's frame {given['frame']!r}. "
            "Name the link that holds the payload."
        )
    body = Link(
        given["frame"],
        non_negative(given["mass"], "payload mass"),
        components(given["com"], "payload com") if "com" in given else np.zeros(3),
        _tensor(given["inertia"]) if "inertia" in given else np.zeros((3, 3)),
    )
    loaded = model.copy()
    loaded.appendBodyToJoint(frame.parentJoint, body.inertia, frame.placement)
    return loaded, body


def _tensor(value: object) -> Array:
    """From the URDF's keys, three principal moments, six entries in URDF order, or a matrix."""
    what = "payload inertia"
    if isinstance(value, Mapping):
        given = record(value, what, ("ixx", "iyy", "izz"), ("ixy", "ixz", "iyz"))
        entries = [number(given.get(key, 0.0), f"{what} {key}") for key in INERTIA_KEYS]
    elif len(items := sequence(value, what)) == len(INERTIA_KEYS):
        entries = numbers(items, what, len(INERTIA_KEYS)).tolist()
    elif len(items) == 3:
        if isinstance(items[0], (list, tuple, np.ndarray)):
            matrix = np.array([numbers(row, f"each row of {what}", 3) for row in items])
        else:
            matrix = np.diag(numbers(items, what, 3))
        if abs(matrix - matrix.T).max() > 1e-9 * abs(matrix).max():
            raise PlannerError(f"{what} must be a symmetric matrix.")
        entries = matrix[np.triu_indices(3)].tolist()
    else:
        raise PlannerError(
            f"{what} must be 3 principal moments, a 3 × 3 matrix, or {', '.join(INERTIA_KEYS)}."
        )
    with blaming("payload"):
        return inertia_tensor(entries)
