"""A bag's files → its serialised messages, with whatever is intact of a damaged one.

Files are read from start to end, by their content and with no index, so a recording that was cut
off needs no repair. Nothing is written beside them.
"""

import io
import itertools
import os
import re
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import get_chunk_data_stream

from riem_planner.analysis.bags import ros1
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import read_text
from riem_planner.inputs.yaml_text import parse_yaml

Progress = Callable[[float], object]
"""Is told the fraction done."""

_MCAP, _SQLITE, _ZSTD = b"\x89MCAP", b"SQLite format 3", b"\x28\xb5\x2f\xfd"
_MCAP_MAGIC_SIZE, _MESSAGE = 8, int(Opcode.MESSAGE)
_RECORD_HEAD = struct.Struct("<BQ")  # opcode and length
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel and time of receipt
_STORAGE = re.compile(r".*\.(mcap|db3)(\.zstd)?")
_ROS1_STORAGE = re.compile(r".*(?<!\.orig)\.bag(\.active)?")
_LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log")
_DAMAGE = (McapError, sqlite3.Error, zstandard.ZstdError, struct.error, ValueError, RuntimeError)


@dataclass(frozen=True)
class Topic:
    """One topic of a bag. `definition` is the bag's text of its type; old SQLite bags have none."""

    name: str
    kind: str
    definition: str
    ros1: bool = False
    """Whether its messages are serialised as in ROS 1."""

    @classmethod
    def of(cls, name: str, kind: str, definition: str, ros1: bool = False) -> "Topic":
        """ROS 1 and some writers of MCAP leave the "msg" out of a type's name."""
        full = kind.replace("/", "/msg/") if kind.count("/") == 1 else kind
        return cls(name, full, definition, ros1)


_Messages = Iterator[tuple[Topic, int, bytes]]


class Bag:
    """A bag of ROS 2 or ROS 1, opened by its folder, its metadata.yaml, or one of its files.

    It may also be a CSV log, which has no `messages`.
    """

    def __init__(self, name: str | Path) -> None:
        self.path = Path(name).expanduser()
        self.warnings: list[str] = []
        if not os.path.exists(self.path):
            raise PlannerError(f"cannot find the bag {name}. Name its folder, or a file in it.")
        if self.path.name == "metadata.yaml":
            self.path = self.path.parent
        try:
            self.files = self._files() if self.path.is_dir() else [self.path]
            self._sizes = [file.stat().st_size for file in self.files]
        except OSError as error:
            raise PlannerError(f"cannot read the bag {name}: {error.strerror}.") from None
        if not self.files:
            raise PlannerError(
                f"{name} has no .mcap or .db3 file, nor a .bag. Name the folder of one bag, or a "
                "CSV log."
            )

    @property
    def is_log(self) -> bool:
        """Whether it is a table in text, by its name."""
        return self.path.suffix.lower() in _LOG_SUFFIXES and not self.path.is_dir()

    def messages(self, wanted: Callable[[Topic], bool], progress: Progress) -> _Messages:
        """Yield (topic, nanoseconds of receipt, data) for each message, in the order of storage."""
        done, total = 0, sum(self._sizes) or 1
        for file, size in zip(self.files, self._sizes, strict=True):

            def report(part: float, done: int = done, size: int = size) -> None:
                progress((done + part * size) / total)

            try:
                yield from self._read(file, file.name, wanted, report)
            except (*_DAMAGE, TypeError, KeyError, OverflowError, MemoryError):
                self.warnings.append(
                    f"{file.name} is truncated or damaged; its intact part is used."
                )
            except OSError as error:
                raise PlannerError(f"cannot read {file}: {error.strerror}.") from None
            done += size

    def _files(self) -> list[Path]:
        names = {file.name for file in self.path.iterdir() if _STORAGE.fullmatch(file.name)}
        names -= {f"{name}.zstd" for name in names}  # compression was interrupted
        if not names:
            old = [file.name for file in self.path.iterdir() if _ROS1_STORAGE.fullmatch(file.name)]
            return [self.path / name for name in sorted(old, key=_by_number)]
        try:
            metadata = parse_yaml(read_text(self.path / "metadata.yaml"))
            paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
            listed = {Path(path).name.removesuffix(".zstd") for path in paths}
        except (PlannerError, KeyError, TypeError):
            self.warnings.append("metadata.yaml is missing or unreadable; all files are read.")
        else:
            present = {name.removesuffix(".zstd"): name for name in names}
            if missing := sorted(listed - set(present)):
                self.warnings.append(f"metadata.yaml lists {', '.join(missing)}, which is missing.")
            if others := sorted(set(present) - listed):
                self.warnings.append(f"metadata.yaml does not list {', '.join(others)}.")
            names = {present[name] for name in listed & set(present)} or names
        return [self.path / name for name in sorted(names, key=_by_number)]

    def _read(
        self, file: Path, name: str, wanted: Callable[[Topic], bool], progress: Progress
    ) -> _Messages:
        with file.open("rb") as stream:
            magic = stream.read(18)
            stream.seek(0)
            if magic.startswith(_MCAP):
                yield from self._mcap(stream, name, wanted, progress)
            elif magic.startswith(_SQLITE):
                yield from _sqlite(file, magic, wanted, progress)
            elif magic.startswith(ros1.MAGIC):
                yield from _ros1(stream, wanted, progress)
            elif magic.startswith(_ZSTD) and file.name == name:
                with tempfile.TemporaryDirectory() as folder:
                    plain = Path(folder, f"plain-{name}")
                    with plain.open("wb") as copy, suppress(zstandard.ZstdError):
                        zstandard.ZstdDecompressor().copy_stream(stream, copy)
                    yield from self._read(plain, name, wanted, progress)
            elif len(self.files) > 1:
                self.warnings.append(f"{name} is empty, or no file of a bag; it is left out.")
            else:
                raise PlannerError(
                    f"{name} is empty, or neither MCAP, SQLite nor a ROS 1 bag of version 2.0. "
                    "Name a bag, or a log whose name ends in .csv."
                )

    def _mcap(
        self, stream: Any, name: str, wanted: Callable[[Topic], bool], progress: Progress
    ) -> _Messages:
        schemas: dict[int, Schema] = {}
        topics: dict[int, Topic] = {}
        for opcode, body in self._records(stream, name, progress):
            if opcode == _MESSAGE:
                channel, received = _MESSAGE_HEAD.unpack_from(body)
                if topic := topics.get(channel):
                    yield topic, received % 2**63, body[_MESSAGE_HEAD.size :]
            elif opcode == Opcode.SCHEMA:
                schema = _parsed(Schema, body)
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                record = _parsed(Channel, body)
                if schema := schemas.get(record.schema_id):
                    definition = schema.data.decode(errors="replace")
                    old = record.message_encoding == "ros1"
                    topic = Topic.of(record.topic, schema.name, definition, old)
                    if wanted(topic):
                        topics[record.id] = topic

    def _records(self, stream: Any, name: str, progress: Progress) -> Iterator[tuple[int, bytes]]:
        """Yield the opcode and body of each record, those inside chunks too.

        mcap's own reader would take half the time of an analysis.
        """
        size = os.fstat(stream.fileno()).st_size
        stream.seek(_MCAP_MAGIC_SIZE)
        for count in itertools.count():
            opcode, length = _RECORD_HEAD.unpack(stream.read(_RECORD_HEAD.size))
            if opcode == Opcode.DATA_END:
                return
            body = stream.read(min(length, size))
            if len(body) < length:  # the beginning of a chunk is whole, unless it is compressed
                if opcode == Opcode.CHUNK and not (chunk := _parsed(Chunk, body)).compression:
                    yield from _framed(chunk.data)
                raise EndOfFile
            if opcode == Opcode.CHUNK or not count % 4096:
                progress(stream.tell() / size)
            if opcode != Opcode.CHUNK:
                yield opcode, body
                continue
            try:
                content, length = get_chunk_data_stream(_parsed(Chunk, body), validate_crc=True)
                yield from _framed(content.read(length))
            except _DAMAGE:
                self.warnings.append(f"{name} has a damaged chunk, which is left out.")


def _parsed(kind: Any, body: bytes) -> Any:
    return kind.read(ReadDataStream(io.BytesIO(body)))


def _framed(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The opcode and the body of each record in a chunk."""
    end = 0
    while end < len(data):
        opcode, length = _RECORD_HEAD.unpack_from(data, end)
        end += _RECORD_HEAD.size + length
        if end > len(data):
            raise EndOfFile
        yield opcode, data[end - length : end]


def unpacked(data: bytes) -> bytes:
    """Decompress a message, if its bag compressed each by itself. No CDR starts like zstd."""
    if data.startswith(_ZSTD):
        with suppress(zstandard.ZstdError):
            return bytes(zstandard.ZstdDecompressor().decompressobj().decompress(data))
    return data


def _ros1(stream: Any, wanted: Callable[[Topic], bool], progress: Progress) -> _Messages:
    size, topics = os.fstat(stream.fileno()).st_size, dict[ros1.Connection, Topic | None]()
    for count, (connection, received, data) in enumerate(ros1.ros1_messages(stream, size)):
        if connection not in topics:
            new = Topic.of(*connection, ros1=True)
            topics[connection] = new if wanted(new) else None
        if not count % 4096:
            progress(stream.tell() / size)
        if topic := topics[connection]:
            yield topic, received, data


def _sqlite(
    file: Path, head: bytes, wanted: Callable[[Topic], bool], progress: Progress
) -> _Messages:
    with tempfile.TemporaryDirectory() as folder:
        uri, journal = f"{file.resolve().as_uri()}?immutable=1", Path(f"{file}-wal")
        size, page = file.stat().st_size, int.from_bytes(head[16:18], "big")
        torn = size % (page if page > 1 else 2**16)  # SQLite would fill this page with zeros
        if torn or journal.exists():  # reading a journal writes, so both take a copy
            copy = Path(shutil.copyfile(file, Path(folder, file.name)))
            os.truncate(copy, size - torn)
            if journal.exists():
                shutil.copyfile(journal, f"{copy}-wal")
            uri = copy.as_uri()
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # or a cut file gives nothing at all
            definitions, last = {}, 0
            with suppress(sqlite3.Error):
                query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                definitions = dict(database.execute(query))
            with suppress(sqlite3.Error):
                (last,) = database.execute("SELECT max(id) FROM messages").fetchone()
            topics = {
                int(key): topic
                for key, name, kind in database.execute("SELECT id, name, type FROM topics")
                if wanted(topic := Topic.of(str(name), str(kind), str(definitions.get(kind) or "")))
            }
            query = "SELECT id, topic_id, timestamp, data FROM messages WHERE topic_id IN "
            rows = database.execute(f"{query}({','.join(map(str, topics))}) ORDER BY id")
            for count, (row, key, received, data) in enumerate(rows):
                if last and not count % 4096:
                    progress(row / last)
                yield topics[key], int(received), bytes(data)


def _by_number(name: str) -> list[str]:
    """A sort key by which bag_2 comes before bag_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
