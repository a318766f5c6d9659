"""The keys of MoveIt's scene messages, as YAML holds them, and the few that we add.

The context in which they are read is `degrees`: whether the request has `units: degrees`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import (
    FLAG,
    NON_NEGATIVE,
    TEXT,
    Number,
    Unread,
    as_given,
    between,
    list_of,
    nested,
    number_form,
    unchecked_list,
    vector_form,
)
from riem_planner.inputs.rotations import RPY_FORM, either, read_quaternion, read_rpy
from riem_planner.inputs.schema import Read, ReadInContext, Unit, read_record
from riem_planner.inputs.values import (
    components,
    flag,
    is_empty,
    mapping,
    number,
    quote,
    record,
    sequence,
)
from riem_planner.request.scene.cloud_keys import VOXEL, OctomapMessage
from riem_planner.request.scene.colours import COLOUR

MAX_SHAPES = 2000
MAX_TRIANGLES = 200_000
FARTHEST = 1e4
"""No part of a scene is farther out than this, in m."""
_NAME_FORM = {"type": ["string", "integer"]}


def object_name(value: object) -> str:
    """Read an object's `id`. YAML reads a name such as 12 as a number."""
    if isinstance(value, bool) or not isinstance(value, (str, int)) or not str(value).strip():
        raise PlannerError(f"an object's id must be a name, not {quote(value)}.")
    return str(value)


def check_size(points: Array, what: str) -> None:
    """Refuse points that are so far out that they cannot be in metres."""
    if abs(points).max() > FARTHEST:
        raise PlannerError(f"{what} reaches {abs(points).max():g} m out. Give lengths in metres.")


def _place(value: object, what: str) -> Array:
    check_size(position := components(value, what), what)
    return position


def _quaternion(value: object, what: str) -> Array | None:
    """As in MoveIt, a quaternion of zeros is one that was left unset."""
    quaternion = components(value, what, "xyzw").tolist()
    return read_quaternion(quaternion, what) if any(quaternion) else None


def _rpy(degrees: bool, value: object, what: str) -> Array:
    """A scene may serve many requests, so its angles cannot follow the `units` of one."""
    rotation = read_rpy(value, what)
    if degrees and not np.array_equal(rotation, read_rpy(value, what, degrees=True)):
        raise PlannerError(
            f"'units: degrees' does not apply to a scene, so its {what} {quote(value)} is unclear. "
            "State each angle's unit, as in '90 deg' or '1.57 rad'."
        )
    return rotation


def _scale(value: object, what: str) -> tuple[float, ...]:
    if isinstance(value, (str, int, float)):
        value = [number(value, what)] * 3
    return tuple(components(value, what).tolist())


def _is_true(value: object, what: str) -> bool:
    return str(value) == "1" or (str(value) != "0" and flag(value, what))


def _row(value: object, what: str) -> list[bool]:
    if isinstance(value, Mapping):
        value = record(value, what, ("enabled",))["enabled"]
    return [_is_true(item, "each value") for item in sequence(value, what)]


_PLACE = Read(_place, vector_form("xyz"))
_QUATERNION = Read(_quaternion, vector_form("xyzw"))
_SCALE = Read(_scale, {"anyOf": [number_form(), vector_form("xyz")]})
_TRUTH = Read(_is_true, {"anyOf": [FLAG.form, {"enum": [0, 1]}]})
_AS_TEXT = Read(lambda value, _: str(value), _NAME_FORM)
_FRAME = Read(lambda value, _: "" if is_empty(value) else str(value), TEXT.form)
_Names = Annotated[Sequence[str], list_of(_AS_TEXT, "a name")]


@dataclass(frozen=True)
class Placement:
    """Where something is, in the frame of what holds it."""

    position: Annotated[Array | None, _PLACE, Unit("m")] = None
    """x, y, z."""
    orientation: Annotated[Array | None, _QUATERNION] = None
    """A unit quaternion x, y, z, w."""
    rpy: Annotated[Array | None, ReadInContext(_rpy, RPY_FORM), Unit("rad")] = None
    """Roll, pitch and yaw as in a URDF, in place of `orientation`."""

    def __post_init__(self) -> None:
        either(self.orientation, self.rpy)

    @property
    def matrix(self) -> pin.SE3:
        """The same for Pinocchio."""
        rotation = either(self.orientation, self.rpy)
        position = np.zeros(3) if self.position is None else self.position
        return pin.SE3(np.eye(3) if rotation is None else rotation, position)


@dataclass(frozen=True)
class Transform:
    """A shift and a turn between two frames."""

    translation: Annotated[Array | None, _PLACE, Unit("m")] = None
    rotation: Annotated[Array | None, _QUATERNION] = None

    @property
    def is_identity(self) -> bool:
        """Whether it neither shifts nor turns."""
        return bool(Placement(self.translation, self.rotation).matrix.isIdentity(1e-9))


@dataclass(frozen=True)
class Header:
    """The frame that something is given in."""

    frame_id: Annotated[str, _FRAME] = ""
    """A frame of the robot or the scene. Without it, the root link, or the carrying link."""
    stamp: Unread = None
    seq: Unread = None


@dataclass(frozen=True)
class Primitive:
    """A box, a sphere or a cylinder."""

    type: Annotated[object, as_given(_NAME_FORM | {"examples": ["box", "sphere", "cylinder"]})]
    """`box` (or 1), `sphere` (2) or `cylinder` (3)."""
    dimensions: Annotated[object, as_given(list[Number]), Unit("m")]
    """A box's [x, y, z], a sphere's [radius], or a cylinder's [height, radius]."""
    polygon: Unread = None


@dataclass(frozen=True)
class MeshFile:
    """A mesh in a file."""

    filename: Annotated[str, TEXT]
    """A package:// URI, or a path from the file that names it."""
    scale: Annotated[tuple[float, ...], _SCALE] = (1.0, 1.0, 1.0)
    """One factor, or one for each axis."""


@dataclass(frozen=True)
class MeshResource:
    """A mesh in a file, as Robowflex and MotionBenchMaker name it."""

    resource: Annotated[str, TEXT]
    """The same as `filename`."""
    dimensions: Annotated[tuple[float, ...], _SCALE] = (1.0, 1.0, 1.0)
    """The same as `scale`."""


@dataclass(frozen=True)
class ListedMesh:
    """A mesh that is written out."""

    vertices: Annotated[list[Any], unchecked_list(vector_form("xyz"), 3 * MAX_TRIANGLES), Unit("m")]
    triangles: Annotated[list[Any], unchecked_list({"type": ["array", "object"]}, MAX_TRIANGLES)]
    """The indices of three vertices each, from 0."""


_Placements = Annotated[Sequence[Placement], list_of(nested(Placement), "pose", MAX_SHAPES)]
_Unsupported = Annotated[Sequence[Any], Read(sequence, {"type": "array", "maxItems": 0})]


@dataclass(frozen=True)
class CollisionObject:
    """An obstacle or a carried object, made of shapes."""

    id: Annotated[str, Read(lambda value, _: object_name(value), _NAME_FORM)]
    """A name that no other object or link has."""
    header: Annotated[Header, nested(Header)] = field(default_factory=Header)
    pose: Annotated[Placement, nested(Placement)] = field(default_factory=Placement)
    """Where it is, in the frame of `header`."""
    primitives: Annotated[
        Sequence[Primitive], list_of(nested(Primitive), "primitive", MAX_SHAPES)
    ] = ()
    primitive_poses: _Placements = ()
    """One for each primitive, relative to `pose`. A single primitive needs none."""
    meshes: Annotated[
        Sequence[Any], unchecked_list(MeshFile | MeshResource | ListedMesh, MAX_SHAPES)
    ] = ()
    mesh_poses: _Placements = ()
    """One for each mesh, relative to `pose`. A single mesh needs none."""
    points: Annotated[Any, as_given({"type": ["string", "array"]}), Unit("m")] = None
    """Rows of x, y, z relative to `pose`, or a PLY, PCD or NPY file of them."""
    voxel: Annotated[float | None, VOXEL, Unit("m")] = None
    """The side of the cubes. Each cube that holds one of `points` is solid."""
    octomap: Annotated[Any, as_given(str | OctomapMessage)] = None
    """A .bt or .ot file, or a message. Its occupied cells are solid."""
    self_margin: Annotated[float | None, between(0.0, 0.5), Unit("m")] = None
    """Points within this of the robot or its load at the start are skipped; 0.02 if not given."""
    color: Annotated[tuple[float, ...] | None, COLOUR] = None
    """For pictures: red, green, blue and perhaps opacity from 0 to 1, or text such as '#c8a165'."""
    planes: _Unsupported = ()
    plane_poses: _Unsupported = ()
    operation: Annotated[object, as_given(_NAME_FORM)] = 0
    """Only 0, which is ADD."""
    type: Unread = None
    subframe_names: _Names = ()
    """Frames on the object. A request names one as `id/name`."""
    subframe_poses: _Placements = ()
    """One for each subframe, relative to `pose`."""


@dataclass(frozen=True)
class AttachedObject:
    """An object that the arm carries."""

    link_name: Annotated[str, TEXT]
    """The link that holds it."""
    object: Annotated[Any, as_given(CollisionObject)]
    """With only an `id`, it is taken out of the scene."""
    touch_links: Annotated[Sequence[Any], unchecked_list(str)] = ()
    """Other links that may touch it."""
    mass: Annotated[float | None, NON_NEGATIVE, Unit("kg")] = None
    """It is spread evenly over the object's shapes."""
    weight: Annotated[float, NON_NEGATIVE, Unit("kg")] = 0.0
    """MoveIt's name for `mass`."""
    detach_posture: Unread = None


@dataclass(frozen=True)
class WorldMessage:
    """The obstacles of a planning scene."""

    collision_objects: Annotated[Sequence[Any], unchecked_list(CollisionObject, MAX_SHAPES)] = ()
    octomap: Annotated[Mapping[str, Any], Read(mapping, dict)] = field(default_factory=dict)
    """An octomap with its `origin`. It becomes the object `<octomap>`."""


@dataclass(frozen=True)
class JointState:
    """Where the joints that are not planned stand."""

    name: _Names = ()
    position: Annotated[Sequence[Any], unchecked_list({}), Unit("rad or m")] = ()
    velocity: Annotated[Sequence[Any], unchecked_list({}), Unit("rad/s or m/s")] = ()
    effort: Unread = None
    header: Unread = None


def _transforms(value: object, what: str) -> list[Transform]:
    """Read a list of transforms. Any empty value, such as {} or "", stands for none."""
    items = sequence(value, what) if isinstance(value, np.ndarray) or value else []
    return [read_record(Transform, item, "transform") for item in items]


@dataclass(frozen=True)
class BaseState:
    """Where a mobile base is. Only a base that has not moved is accepted."""

    transforms: Annotated[Sequence[Transform], Read(_transforms, list[Transform])] = ()
    header: Unread = None
    joint_names: Unread = None
    twist: Unread = None
    wrench: Unread = None


@dataclass(frozen=True)
class RobotState:
    """The robot's posture in a planning scene, and what it carries."""

    attached_collision_objects: Annotated[
        Sequence[Any], unchecked_list(AttachedObject, MAX_SHAPES)
    ] = ()
    joint_state: Annotated[JointState, nested(JointState)] = field(default_factory=JointState)
    multi_dof_joint_state: Annotated[BaseState, nested(BaseState)] = field(
        default_factory=BaseState
    )
    is_diff: Unread = None


@dataclass(frozen=True)
class CollisionMatrix:
    """The pairs of links and objects that may touch."""

    entry_names: _Names = ()
    entry_values: Annotated[
        Sequence[list[bool]], list_of(Read(_row, {"type": ["array", "object"]}), "a row")
    ] = ()
    default_entry_names: _Names = ()
    default_entry_values: Annotated[Sequence[bool], list_of(_TRUTH, "each value")] = ()


@dataclass(frozen=True)
class FixedFrame:
    """A frame that stands still. docs/obstacles.md says which way its transform goes."""

    child_frame_id: Annotated[str, _AS_TEXT]
    transform: Annotated[Transform, nested(Transform)]
    header: Annotated[Mapping[str, Any], Read(mapping, Header)] = field(default_factory=dict)


@dataclass(frozen=True)
class LinkPadding:
    """The clearance that one link keeps."""

    link_name: Annotated[str, TEXT]
    padding: Annotated[Number, Unit("m")]


@dataclass(frozen=True)
class LinkScale:
    """A factor on a link's size. Only 1 is accepted."""

    link_name: Annotated[str, TEXT]
    scale: Number


@dataclass(frozen=True)
class SceneMessage:
    """MoveIt's planning scene."""

    world: Annotated[WorldMessage, nested(WorldMessage)] = field(default_factory=WorldMessage)
    robot_state: Annotated[RobotState, nested(RobotState)] = field(default_factory=RobotState)
    allowed_collision_matrix: Annotated[CollisionMatrix, nested(CollisionMatrix)] = field(
        default_factory=CollisionMatrix
    )
    fixed_frame_transforms: Annotated[
        Sequence[FixedFrame], list_of(nested(FixedFrame), "fixed_frame_transforms entry")
    ] = ()
    link_padding: Annotated[
        Sequence[LinkPadding], list_of(nested(LinkPadding), "link_padding")
    ] = ()
    link_scale: Annotated[Sequence[LinkScale], list_of(nested(LinkScale), "link_scale")] = ()
    robot_model_name: Annotated[str, _AS_TEXT] = ""
    is_diff: Annotated[bool, _TRUTH] = False
    """Whether it lists only the changes to another scene. A request cannot take such a one."""
    name: Unread = None
    object_colors: Unread = None
