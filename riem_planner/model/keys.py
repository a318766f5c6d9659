"""The keys of a request that describe the robot."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from riem_planner.inputs.fields import (
    ANGLE_FORM,
    TEXT,
    VECTOR,
    as_given,
    number_form,
    one_of,
    unchecked_list,
)
from riem_planner.inputs.files import FileName
from riem_planner.inputs.schema import Read, Unit, keys_of
from riem_planner.inputs.values import mapping
from riem_planner.model.frames import FrameKeys
from riem_planner.model.payload import Payload


def _by_name(form: dict[str, Any]) -> Read:
    """Make the reader of a mapping, whose names and values are checked against the URDF later."""
    return Read(mapping, {"type": "object", "additionalProperties": form})


class RobotKeys(TypedDict, total=False):
    """The keys, beside `urdf`, that only `Robot.from_urdf` takes."""

    moveit_config: Annotated[FileName | None, TEXT]
    """A MoveIt configuration: a folder or a package's name. It gives the SRDF, the limits, the
    planned joints and the URDF, where those keys are left out."""
    srdf: Annotated[FileName | None, TEXT]
    """The SRDF file, with groups, named states and collision pairs."""
    limits: Annotated[FileName | Mapping[str, Any] | None, as_given({"type": ["string", "object"]})]
    """A MoveIt `joint_limits.yaml`, or its content. It adds limits, and tightens the URDF's."""
    override_limits: Annotated[
        FileName | Mapping[str, Any] | None, as_given({"type": ["string", "object"]})
    ]
    """Like `limits`, but it replaces the URDF's values, even with looser ones. A false
    `has_…_limits` removes a limit."""
    xacro_args: Annotated[Mapping[str, Any] | None, as_given(dict[str, str | float | bool])]
    """Xacro arguments for the URDF, the SRDF and `$(var name)` in limits. An unused one gets a
    warning."""
    joints: Annotated[Sequence[str] | None, unchecked_list(str)]
    """The planned joints, in the order of all vectors. Without it or `group`, every movable joint
    is planned, from the root outward, except mimic joints and locked ones."""
    group: Annotated[str | None, TEXT]
    """An SRDF group whose joints are planned, in place of `joints`."""
    locked: Annotated[Mapping[str, Any] | None, _by_name(ANGLE_FORM), Unit("rad or m")]
    """Joint → position, for joints that are not planned. It may be up to 0.01 out of range.
    Unlisted joints follow a planning scene, or else stand at 0 or their nearest limit."""
    passive: Annotated[Sequence[str] | None, unchecked_list(str)]
    """The planned joints that have no motor. A plan gives them no torque, and moves them by means
    of the others."""
    armature: Annotated[
        Mapping[str, Any] | None, _by_name(number_form(minimum=0)), Unit("kg·m² or kg")
    ]
    """Joint → rotor inertia as seen at the joint, in place of the URDF's."""
    gravity: Annotated[Sequence[Any] | Mapping[str, Any] | None, VECTOR, Unit("m/s²")]
    """The acceleration of free fall along the root link's axes, for an arm on a wall or a ceiling.
    Without it, 9.81 along −z."""


class SharedKeys(TypedDict, total=False):
    """The keys that both `Robot.from_urdf` and `plan` take."""

    frames: Annotated[Mapping[str, Any] | None, Read(mapping, dict[str, FrameKeys])]
    """Extra frames by name, such as a tool centre point or a work frame. They can be used wherever
    a link can. Those given to `plan` add to the robot's own."""
    payload: Annotated[Mapping[str, Any] | None, as_given(Payload)]
    """A load with no shape that the arm carries. One given to `plan` adds to the robot's own."""
    units: Annotated[
        Literal["radians", "degrees"] | None,
        one_of(("radians", "degrees")),
        Field(default="radians"),
    ]
    """`radians` or `degrees`: the unit of angles that state none."""


class RobotKeywords(RobotKeys, SharedKeys):
    """The keywords of `Robot.from_urdf`."""


ROBOT_KEYWORDS = tuple(keys_of(RobotKeys).all)
