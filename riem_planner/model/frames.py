"""The key `frames`: frames that the URDF does not have, such as a tool's centre point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import TEXT, Position, vector_form
from riem_planner.inputs.rotations import RPY_FORM, either, read_quaternion, read_rpy
from riem_planner.inputs.schema import Read, ReadInContext, Unit, read_record
from riem_planner.inputs.values import blaming, choice, quote
from riem_planner.model.description import Description, NamedFrame

MAX_FRAMES = 1000


def _rpy(degrees: bool, value: object, what: str) -> Array:
    return read_rpy(value, what, degrees)


@dataclass(frozen=True)
class FrameKeys:
    """A frame that is fixed to another: a tool's centre point, or a work frame."""

    parent: Annotated[str, TEXT]
    """The link, joint or other named frame to which it is fixed."""
    position: Position = field(default_factory=lambda: np.zeros(3))
    """Its origin in the parent. Without it, the parent's origin."""
    orientation: Annotated[Array | None, Read(read_quaternion, vector_form("xyzw"))] = None
    """A unit quaternion x, y, z, w. Without it or `rpy`, it has the parent's axes."""
    rpy: Annotated[Array | None, ReadInContext(_rpy, RPY_FORM), Unit("rad")] = None
    """Roll, pitch and yaw as in a URDF, in place of `orientation`."""


def read_frames(
    description: Description, given: Mapping[Any, Any], degrees: bool
) -> dict[str, NamedFrame]:
    """Read a request's `frames`. Gives them, and those that the description has, each on its link.

    With `degrees`, an angle that states no unit is in degrees.
    """
    if len(given) > MAX_FRAMES:
        raise PlannerError(f"frames has {len(given)} entries; at most {MAX_FRAMES} are accepted.")
    known = {name: NamedFrame(joint.child) for name, joint in description.joints.items()}
    known |= {name: NamedFrame(name) for name in description.links} | description.frames
    for name in given:
        if not isinstance(name, str) or not name:
            raise PlannerError(f"a frame's name must be text, not {quote(name)}.")
        if name in known:
            raise PlannerError(f"the robot already has a frame {name!r}. Give this one a new name.")
    names, stated = dict.fromkeys([*known, *given]), {}
    for name, value in given.items():
        stated[name] = read_record(FrameKeys, value, f"frame {name!r}", degrees)
        with blaming(f"frame {name!r}"):
            choice(stated[name].parent, names, "parent")
    for name in _parents_first(stated):
        frame, parent = stated[name], known[stated[name].parent]
        with blaming(f"frame {name!r}"):
            rotation = either(frame.orientation, frame.rpy)
        offset = pin.SE3(np.eye(3) if rotation is None else rotation, frame.position)
        known[name] = NamedFrame(parent.link, parent.placement * offset)
    return {name: known[name] for name in (*description.frames, *stated)}


def _parents_first(frames: Mapping[str, FrameKeys]) -> list[str]:
    sorter = TopologicalSorter({name: [frame.parent] for name, frame in frames.items()})
    try:
        return [name for name in sorter.static_order() if name in frames]
    except CycleError as error:
        circle = " → ".join(map(repr, error.args[1]))
        raise PlannerError(
            f"the frames' parents form a circle: {circle}. Fix one of them to a link."
        ) from None
