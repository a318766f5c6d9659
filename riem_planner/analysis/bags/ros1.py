"""A ROS 1 bag's records → its messages. It needs no index, so an unfinished bag is read too."""

import bz2
import io
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import lz4.frame

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_UNPACK: dict[bytes, Callable[[bytes], bytes]] = {
    b"none": bytes,
    b"bz2": lambda data: bz2.BZ2Decompressor().decompress(data),
    b"lz4": lambda data: lz4.frame.LZ4FrameDecompressor().decompress(data),
}


class Connection(NamedTuple):
    """One publisher's topic, with its type and the type's definition."""

    topic: str
    kind: str
    definition: str


def ros1_messages(stream: BinaryIO, size: int) -> Iterator[tuple[Connection, int, bytes]]:
    """Yield (connection, nanoseconds of receipt, data) from a file of `size` bytes.

    Damage raises ValueError, KeyError or struct.error, after the messages that come before it.
    """
    stream.seek(len(MAGIC))
    connections: dict[bytes, Connection] = {}
    for head, data in _records(stream, size):
        if head[b"op"] == _CONNECTION:
            own = _fields(data)
            texts = head[b"topic"], own[b"type"], own.get(b"message_definition", b"")
            connections[head[b"conn"]] = Connection(*(t.decode(errors="replace") for t in texts))
        elif head[b"op"] == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", head[b"time"])
            yield connections[head[b"conn"]], seconds * 10**9 + nanoseconds, data


def _records(
    stream: BinaryIO, size: int, in_chunk: bool = False
) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    """The header and the data of each record, those inside chunks too."""
    while stream.tell() < size:
        head = _fields(_block(stream, size)[0])
        data, whole = _block(stream, size)
        if head[b"op"] == _CHUNK and not in_chunk:
            try:
                content = _UNPACK[head[b"compression"]](data)
            except OSError as error:  # bz2's word for damage
                raise ValueError(error) from None
            yield from _records(io.BytesIO(content), len(content), in_chunk=True)
        elif whole:
            yield head, data
        if not whole:
            raise ValueError("the file ends inside a record")


def _block(stream: BinaryIO, size: int) -> tuple[bytes, bool]:
    """The bytes that follow their own length, and whether all of them are there."""
    (length,) = struct.unpack("<I", stream.read(4))
    data = stream.read(min(length, size))
    return data, len(data) == length


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _block(stream, len(header))[0].partition(b"=")
        fields[name] = value
    return fields
