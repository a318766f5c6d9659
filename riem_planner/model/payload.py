"""Adding a carried load to a Pinocchio model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import NON_NEGATIVE, TEXT, Position, number_form
from riem_planner.inputs.schema import Read, Unit, read_record
from riem_planner.inputs.values import choice, number, numbers, record, sequence
from riem_planner.model.description import Link
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS, inertia_tensor
from riem_planner.model.tree import Tree

_INERTIA_FORM = {
    "type": ["array", "object"],
    "properties": {key: number_form() for key in INERTIA_KEYS},
    "additionalProperties": False,
}


def _tensor(value: object, what: str) -> Array:
    """Read the URDF's keys, three principal moments, six entries in URDF order, or a matrix."""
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
    return inertia_tensor(entries)


@dataclass(frozen=True)
class Payload:
    """A load with no shape that the arm carries."""

    frame: Annotated[str, TEXT]
    """The link that holds it. `com` and `inertia` are in this frame."""
    mass: Annotated[float, NON_NEGATIVE, Unit("kg")]
    """Its mass."""
    com: Position = field(default_factory=lambda: np.zeros(3))
    """Its centre of mass. Without it, the frame's origin."""
    inertia: Annotated[Array, Read(_tensor, _INERTIA_FORM), Unit("kg·m²")] = field(
        default_factory=lambda: np.zeros((3, 3))
    )
    """About `com`: three principal moments, a 3 × 3 matrix, or the URDF's `ixx` … `izz`. Without
    it, a point mass."""


def add_payload(model: pin.Model, tree: Tree, value: object) -> tuple[pin.Model, Link]:
    """Read a `payload`. Gives a copy of the model that carries it, and the load as a link."""
    payload = read_record(Payload, value, "payload")
    frame = model.frames[tree.frames[choice(payload.frame, tree.frames, "payload frame")]]
    if frame.parentJoint == 0:
        raise PlannerError(
            f"no planned joint moves the payload's frame {payload.frame!r}. "
            "Name the link that holds the payload."
        )
    body = Link(payload.frame, payload.mass, payload.com, payload.inertia)
    loaded = model.copy()
    loaded.appendBodyToJoint(frame.parentJoint, body.inertia, frame.placement)
    return loaded, body
