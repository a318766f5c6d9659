"""Reading `path`: a line, an arc or a joint path, with its points and its tolerance."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Required

import numpy as np
from typing_extensions import TypedDict

from riem_planner.arrays import Array
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import ANGLE_FORM, Position, as_given, between, nested, one_of
from riem_planner.inputs.rotations import either
from riem_planner.inputs.schema import ReadInContext, Unit, check_keys, read_fields, read_record
from riem_planner.inputs.values import blaming, components, coordinate, quote, sequence
from riem_planner.model.fields import FixedFrame, MovingFrame, Quaternion, RollPitchYaw
from riem_planner.model.joint_values import FREE, JointReader
from riem_planner.paths.path import GivenPath, PathTolerance
from riem_planner.request.files import is_name
from riem_planner.request.path_files import read_points
from riem_planner.task import Phase

MAX_POINTS = 100_000
_KINDS = ("line", "arc", "joints")
_TIGHTEST = 1e-6


def _angle_or_free(reader: JointReader, value: object, what: str) -> float:
    if isinstance(value, str) and value == FREE:
        return np.inf
    return _angle(reader, value, what)


def _angle(reader: JointReader, value: object, what: str) -> float:
    angle = coordinate(value, what, angular=True, degrees=reader.degrees)
    if angle < _TIGHTEST:
        raise PlannerError(f"{what} must be at least {_TIGHTEST:g} rad, not {quote(value)}.")
    return angle


_Turn = Annotated[
    float, ReadInContext(_angle_or_free, {"anyOf": [ANGLE_FORM, {"const": FREE}]}), Unit("rad")
]


class PathToleranceKeys(TypedDict, total=False):
    """How far the motion may be from its path."""

    position: Annotated[float, between(_TIGHTEST, 10.0), Unit("m")]
    """The frame's distance from a line or an arc; 0.0001 if it is left out."""
    tilt: _Turn
    """The angle between the frame's z axis and the path's, or `free`; 0.001 if it is left out."""
    spin: _Turn
    """The rotation about the z axis, or `free`; 0.001 if it is left out."""
    joints: Annotated[float, ReadInContext(_angle, ANGLE_FORM), Unit("rad or m")]
    """The Euclidean distance from a joint path; 0.001 if it is left out."""


class PathPose(TypedDict, total=False):
    """A pose that a line passes."""

    position: Required[Position]
    """Where the frame's origin is."""
    orientation: Quaternion
    """A unit quaternion x, y, z, w. Give every pose an orientation, or none."""
    rpy: RollPitchYaw
    """Roll, pitch and yaw as in a URDF, in place of `orientation`."""


class PathKeys(TypedDict, total=False):
    """What the motion follows from where it starts to its goal."""

    type: Required[Annotated[Literal["line", "arc", "joints"], one_of(_KINDS)]]
    """`line`, `arc` or `joints`."""
    through: Annotated[Any, as_given({"type": ["array", "object", "string"]})]
    """The points between the ends: poses or positions for a line, one position for an arc, or rows
    of joint positions. A CSV file may be named in place of a list."""
    frame: MovingFrame
    """The frame that follows a line or an arc. Without it, the goal's."""
    relative_to: FixedFrame
    """The fixed frame that a line's or an arc's points are in. Without it, the root link."""
    tolerance: Annotated[Mapping[str, Any], nested(PathToleranceKeys)]
    """How far the motion may be from the path."""


def read_path(reader: JointReader, value: object, what: str) -> GivenPath:
    """Read a path. If it names no frame, `with_path` gives it its goal's."""
    keys = read_record(PathKeys, {"type": value} if isinstance(value, str) else value, what, reader)
    kind, tolerance = keys["type"], keys.get("tolerance", {})
    with blaming(what):
        unused = (
            {"joints"} if kind != "joints" else {"position", "tilt", "spin", "frame", "relative_to"}
        )
        if wrong := sorted(unused & {*keys, *tolerance}):
            raise PlannerError(f"{wrong[0]!r} has no meaning for the type {kind!r}. Remove it.")
        points, rotations = _points(reader, kind, keys.get("through", ()))
        if kind == "arc" and len(points) != 1:
            raise PlannerError(
                "an arc needs one position in 'through', between its start and goal."
            )
    if (base := keys.get("relative_to")) is not None:
        points = points @ base.rotation.T + base.translation
        rotations = None if rotations is None else base.rotation @ rotations
    return GivenPath(kind, keys.get("frame", ""), points, rotations, PathTolerance(**tolerance))


PATH = ReadInContext(read_path, PathKeys | Annotated[Any, as_given({"const": "line"})])


def with_path(phase: Phase, path: GivenPath | None) -> Phase:
    """The phase with its path, or with none. Refuses what does not go together."""
    steady = [one for one in phase.constraints if isinstance(one, ToolSpeed) and one.steady]
    if path is not None and path.kind != "joints" and not path.frame:
        if not (frame := getattr(phase.goal, "frame", None)):
            raise PlannerError(
                "the path needs a frame, since its goal names none. Give path: "
                f"{{type: {path.kind}, frame: NAME}}."
            )
        path = replace(path, frame=frame)
    if steady and (path is None or path.frame != steady[0].frame):
        raise PlannerError(
            f"a steady tool_speed needs a line or an arc of {steady[0].frame!r} to hold along. "
            "Give such a 'path', or remove 'steady'."
        )
    return replace(phase, path=path)


def _points(reader: JointReader, kind: str, given: Any) -> tuple[Array, Array | None]:
    """[point, coordinate], and [point, 3, 3] if they have orientations."""
    if is_name(given):
        given = read_points(reader, given, joints=kind == "joints")
    elif kind != "joints" and (isinstance(given, Mapping) or _is_flat(given)):
        given = [given]
    items = enumerate(sequence(given, "through", MAX_POINTS), 1)
    if kind == "joints":
        rows = [
            reader.positions(item, f"point {number}", others=reader.start) for number, item in items
        ]
        return np.reshape(rows, (-1, len(reader.robot.angular))), None
    poses = [_pose(reader, item, f"point {number}") for number, item in items]
    turned = [rotation is not None for _, rotation in poses]
    if any(turned) and (kind == "arc" or not all(turned)):
        if kind == "arc":
            raise PlannerError("an arc's point has no orientation of its own. Give its position.")
        raise PlannerError(
            f"point {turned.index(False) + 1} has no orientation, but others have. Give every "
            "point one, or none."
        )
    rotations = np.array([rotation for _, rotation in poses]) if any(turned) else None
    return np.reshape([position for position, _ in poses], (-1, 3)), rotations


def _is_flat(given: Any) -> bool:
    items = sequence(given, "through")
    return bool(items) and not isinstance(items[0], (Mapping, list, tuple, np.ndarray))


def _pose(reader: JointReader, value: object, what: str) -> tuple[Array, Array | None]:
    if not isinstance(value, Mapping) or "x" in value:
        return components(value, what), None
    with blaming(what):
        keys = read_fields(PathPose, check_keys(PathPose, value, "pose"), reader)
        return keys["position"], either(keys.get("orientation"), keys.get("rpy"))
