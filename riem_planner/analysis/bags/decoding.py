"""Serialised messages → arrays, by the bag's own definitions of their types."""

import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg
from rosbags.typesys import get_typestore as new_typestore

from riem_planner.analysis.bags.storage import Topic, unpacked
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError

JOINT_STATE = "sensor_msgs/msg/JointState"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
STRING = "std_msgs/msg/String"
FIELDS = {
    JOINT_STATE: {"position": ["position"], "velocity": ["velocity"], "effort": ["effort"]},
    CONTROLLER_STATE: {
        "position": ["feedback.positions", "actual.positions"],
        "velocity": ["feedback.velocities", "actual.velocities"],
        "effort": ["feedback.effort", "actual.effort"],
        "reference": ["reference.positions", "desired.positions"],
        "command": ["output.effort"],
    },
}
"""Where each quantity is in a message. controller_state has changed its names between releases."""
MALFORMED = (SerdeError, struct.error, ValueError, IndexError, AttributeError, AssertionError)
Nanoseconds = NDArray[np.int64]


class MessageRows(NamedTuple):
    """The values of several messages that name the same joints."""

    messages: NDArray[np.intp]
    names: tuple[str, ...]
    stamps: Nanoseconds
    values: Array
    """[message, field, joint]; NaN where a message has no value."""


@cache
def standard_types() -> Any:
    return new_typestore(Stores.ROS2_JAZZY)


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


class Decoder:
    """Decodes the messages of one topic."""

    def __init__(self, topic: Topic) -> None:
        self._kind, self._types = topic.kind, standard_types()
        self._ros1 = topic.ros1
        if topic.kind in self._types.fielddefs:
            return
        self._types = new_typestore(Stores.EMPTY)
        try:
            if "IDL: " in topic.definition:
                parts = re.split(r"=+\nIDL: .*\n", topic.definition)[1:]
                plain = (re.sub(r"(?m)^#include.*", "", part) for part in parts)
                own = {k: v for part in plain for k, v in get_types_from_idl(part).items()}
            else:
                own = get_types_from_msg(topic.definition, topic.kind) if topic.definition else {}
            known = standard_types().fielddefs
            # ROS 1's header has one more field, which the conversion to CDR leaves out.
            self._types.register({**own, **known} if topic.ros1 else {**known, **own})
            self._types.get_msgdef(topic.kind)
        except (TypesysError, KeyError):
            raise PlannerError(
                f"{topic.name} is left out: the bag has no usable definition of {topic.kind}. "
                "Record it in MCAP, which keeps the definitions."
            ) from None

    def message(self, data: bytes) -> Any:
        """Decode one message, whose arrays are views of `data`. Raises one of MALFORMED."""
        return self._types.deserialize_cdr(memoryview(data), self._kind)

    def as_cdr(self, data: bytes) -> bytes:
        """A message as it is stored → as `message` and `rows` take it. Empty if it is malformed."""
        if not self._ros1:
            return unpacked(data)
        try:
            return bytes(self._types.ros1_to_cdr(data, self._kind))
        except MALFORMED:
            return b""

    def rows(self, batch: list[bytes]) -> Iterator[MessageRows]:
        """The values of many messages. Malformed ones are left out.

        One message is decoded in full. All that have its length, its names and its arrays' lengths
        have their numbers in the same places, and are cut out at once.
        """
        lengths = np.array([len(data) for data in batch])
        for length in np.unique(lengths):
            left = np.flatnonzero(lengths == length)
            table = np.frombuffer(b"".join([batch[i] for i in left]), np.uint8)
            table = table.reshape(len(left), length)
            while len(left):
                try:
                    rows, alike = self._like_the_first(batch[left[0]], table)
                except MALFORMED:
                    left, table = left[1:], table[1:]
                    continue
                yield rows._replace(messages=left[alike])
                left, table = left[~alike], table[~alike]

    def _like_the_first(self, data: bytes, table: Any) -> tuple[MessageRows, Any]:
        message = self.message(data)
        names = tuple(message.name if self._kind == JOINT_STATE else message.joint_names)
        arrays = [_first_filled(message, paths) for paths in FIELDS[self._kind].values()]
        if len(set(names)) < len(names) or any(len(a) not in (0, len(names)) for a in arrays):
            raise ValueError("its arrays do not match its names")
        filled = {field: array for field, array in enumerate(arrays) if len(array)}
        base, stamp = np.frombuffer(data, np.uint8).ctypes.data, message.header.stamp
        places = {field: array.ctypes.data - base for field, array in filled.items()}
        in_place = data[4:12] == struct.pack("<iI", stamp.sec, stamp.nanosec) and data[1] == 1
        if in_place and all(0 < place < len(data) for place in places.values()):
            shape, end = [0, 1, 12, 13, 14, 15], 16  # the encoding, and the length of frame_id
            for name in names:
                text = struct.pack("<I", len(name.encode()) + 1) + name.encode()
                end = data.index(text, end) + len(text)
                shape += range(end - len(text), end)
            for place in places.values():  # an array's length, perhaps with padding after it
                start = data.index(struct.pack("<I", len(names)), place - 8, place)
                shape += range(start, start + 4)
            alike = (table[:, shape] == table[0, shape]).all(axis=1)
            table = table[alike]
            stamps = table[:, 4:12].copy().view("<i4").astype(np.int64) @ [10**9, 1]
            filled = {
                field: table[:, place : place + 8 * len(names)].copy().view("<f8")
                for field, place in places.items()
            }
        else:
            alike, stamps = np.arange(len(table)) == 0, np.array([nanoseconds(stamp)])
        values = np.full((len(stamps), len(arrays), len(names)), np.nan)
        for field, array in filled.items():
            values[:, field] = array
        values[~(abs(values) < 1e12)] = np.nan
        return MessageRows(np.flatnonzero(alike), names, stamps, values), alike


def _first_filled(message: Any, paths: list[str]) -> Any:
    for path in paths:
        value = message
        for name in path.split("."):
            value = getattr(value, name, ())
        if len(value):
            return value
    return ()
