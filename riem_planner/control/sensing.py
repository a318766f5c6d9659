"""A sensor's cloud as one of the planner node's objects: in the root frame, less the robot."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.clouds.voxels import require_few_points
from riem_planner.collision.distances import Posture
from riem_planner.collision.shapes.solids import Solid, cloud_solid
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import suggestion
from riem_planner.model.robot import Robot
from riem_planner.request.scene.clouds import from_points, placed_robot, without_known

CLOUD = "cloud"
"""The id of the object."""
HISTORY = 10.0
"""Seconds for which joint positions are remembered."""
_MOST_GAP = 0.25
"""Seconds between a cloud's stamp and the nearest joint state."""
_FLOATS = {7: "f4", 8: "f8"}
"""By the codes of sensor_msgs/PointField."""


class JointHistory:
    """Where the joints have been lately."""

    def __init__(self) -> None:
        self._joints: dict[str, deque[tuple[float, float]]] = defaultdict(deque)

    def add(self, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        """Note a joint state. Time that has jumped back begins the history anew."""
        for name, position in zip(names, positions, strict=False):
            rows = self._joints[name]
            if rows and stamp < rows[-1][0] - _MOST_GAP:
                rows.clear()
            if abs(position) < np.inf and not (rows and stamp <= rows[-1][0]):
                rows.append((stamp, position))
                while rows[0][0] < stamp - HISTORY:
                    rows.popleft()

    def reaches(self, stamp: float, names: Iterable[str]) -> bool:
        """Whether each of these joints has been measured at this time or later."""
        return all(self._joints[name] and self._joints[name][-1][0] >= stamp for name in names)

    def at(self, stamp: float, robot: Robot) -> Array:
        """The positions of the planned joints at a time, between the two nearest joint states."""
        positions = []
        for name, turns in zip(robot.joint_names, robot.angular, strict=True):
            around: list[tuple[float, float]] = []
            for row in reversed(self._joints[name]):
                around = [row, *around[:1]]
                if row[0] <= stamp:
                    break
            if not any(abs(time - stamp) <= _MOST_GAP for time, _ in around):
                raise PlannerError(
                    f"no state of joint {name!r} is within {_MOST_GAP:g} s of its stamp, so the "
                    "robot cannot be taken out of it. Check joint_states, and the sensor's clock."
                )
            times, values = np.transpose(around)
            positions.append(np.interp(stamp, times, np.unwrap(values) if turns else values))
        return np.array(positions)


def message_points(message: Any) -> Array:
    """[point, 3]: the coordinates in a sensor_msgs/PointCloud2."""
    fields = {field.name: field for field in message.fields}
    require_few_points(count := message.height * message.width)
    if not count:
        return np.zeros((0, 3))
    if not all(axis in fields and fields[axis].datatype in _FLOATS for axis in "xyz"):
        raise PlannerError("it needs the fields x, y and z, as FLOAT32 or FLOAT64 in metres.")
    order, shape = ">" if message.is_bigendian else "<", (message.height, message.width)
    steps, points = (message.row_step, message.point_step), np.empty((*shape, 3))
    kinds = [np.dtype(order + _FLOATS[fields[axis].datatype]) for axis in "xyz"]
    size = max(fields[axis].offset + kind.itemsize for axis, kind in zip("xyz", kinds, strict=True))
    row = message.width * message.point_step
    overlaps = size > message.point_step or (message.height > 1 and row > message.row_step)
    if overlaps or len(message.data) < (message.height - 1) * message.row_step + row:
        raise PlannerError("its data do not fit its width, height, point_step and row_step.")
    for column, (axis, kind) in enumerate(zip("xyz", kinds, strict=True)):
        points[..., column] = np.ndarray(shape, kind, message.data, fields[axis].offset, steps)
    return points.reshape(-1, 3)


def sensed_object(
    robot: Robot, q: Array, load: Iterable[Solid], message: Any, side: float, margin: float
) -> dict[str, Any]:
    """The collision object of a PointCloud2.

    Args:
        q: the planned joints' positions when it was taken. They also place a camera on the arm.
        load: what the robot carried then.
        side, margin: as a scene's `voxel` and `self_margin`, in metres.
    """
    name, frames = message.header.frame_id.removeprefix("/"), robot.tree.frames
    if name not in frames:
        raise PlannerError(
            f"its frame {name!r} is unknown, and the node does not listen to tf. Add the camera to "
            f"the URDF, or to the parameter 'frames'. {suggestion(name, frames)}"
        )
    camera = robot.frame_pose(q, name)
    with np.errstate(invalid="ignore"):
        points = message_points(message) @ camera.rotation.T + camera.translation
    posture = Posture(robot.tree, robot.coupling @ q + robot.offset)
    known = [*placed_robot(robot, posture), *((solid, posture.pose(solid)) for solid in load)]
    item = {"id": CLOUD, "points": from_points(points, side, margin)}
    return _without(item, robot, pin.SE3.Identity(), known)


def without_objects(
    standing: Mapping[str, Any],
    solids: Sequence[Solid],
    names: Collection[str],
    robot: Robot,
    q: Array,
) -> dict[str, Any]:
    """The standing objects, with the points on those of some names taken out of the clouds.

    Args:
        solids: of all the node's objects. The carried ones are where the robot has them at `q`.
    """
    posture = Posture(robot.tree, robot.coupling @ q + robot.offset)
    known = [(one, posture.pose(one)) for one in solids if one.link in names and not one.voxels]
    changed = dict(standing)
    for solid in solids:
        if known and solid.voxels and solid.link in standing:
            changed[solid.link] = _without(standing[solid.link], robot, solid.grid_frame, known)
    return changed


def _without(
    item: Mapping[str, Any], robot: Robot, frame: pin.SE3, known: list[tuple[Solid, pin.SE3]]
) -> dict[str, Any]:
    """An object whose `points` are voxels in `frame`, less the points on known solids."""
    voxels = item["points"]
    left, warnings = without_known(robot, [cloud_solid(str(item["id"]), frame, voxels)], known)
    kept = left[0].voxels if left else voxels.only(np.zeros_like(voxels.kept))
    assert kept is not None
    return {**item, "points": kept.as_final(warnings)}
