"""The forms of the keys that give a collision object as sensor data."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import TEXT, Flag, Unread, between
from riem_planner.inputs.schema import Read, Unit
from riem_planner.inputs.values import sequence

SELF_MARGIN = 0.02
VOXEL = between(1e-3, 1.0)
_MOST_OCTOMAP_BYTES = 1 << 26


def _bytes(value: object, what: str) -> bytes:
    """Read a message's int8[]. Bytes that were printed without a sign are taken too."""
    if isinstance(value, (bytes, bytearray)):
        return bytes(value)
    data = np.array(sequence(value, what, _MOST_OCTOMAP_BYTES), object)
    if not all(isinstance(item, (int, np.integer)) and -128 <= item < 256 for item in data):
        raise PlannerError(
            f"{what} must be a list of bytes. `ros2 topic echo` shortens it unless it is given "
            "--full-length."
        )
    return data.astype(np.int16).astype(np.uint8).tobytes()


@dataclass(frozen=True)
class OctomapMessage:
    """An octomap, as ROS sends it."""

    resolution: Annotated[float, VOXEL, Unit("m")]
    """The side of a cell."""
    data: Annotated[bytes, Read(_bytes, {"type": "array", "items": {"type": "integer"}})]
    binary: Flag
    """Whether `data` says only what is occupied, and not how likely."""
    id: Annotated[str, Read(lambda value, _: str(value), TEXT.form)] = "OcTree"
    header: Unread = None
