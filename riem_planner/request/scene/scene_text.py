"""Reading the `.scene` text that MoveIt's RViz panel exports, into a list of collision objects.

After a line with the scene's name, each object is `* id`, its pose, the count of its shapes, each
with a pose and a colour, and the count of its subframes. A `.` ends the file. The older layout has
neither the object's pose nor subframes.
"""

from collections import deque
from pathlib import Path
from typing import Any

from riem_planner.budget import checkpoint
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import read_text
from riem_planner.inputs.values import DECIMAL, choice, quote
from riem_planner.inputs.yaml_text import parse_yaml

_SIZES = {"box": 3, "sphere": 1, "cylinder": 2}
_ROWS_PER_CHECKPOINT = 2000


def read_scene_file(path: Path) -> Any:
    """Parse a scene's file: as MoveIt's text if its name ends in .scene, else as YAML or JSON."""
    text = read_text(path)
    return _SceneText(text).objects() if path.suffix.lower() == ".scene" else parse_yaml(text)


class _SceneText:
    def __init__(self, text: str) -> None:
        lines = enumerate((line.strip() for line in text.rstrip("\0\x1a").splitlines()), 1)
        self._lines = deque((number, line) for number, line in lines if line)
        self._words: deque[str] = deque()
        self._number = 1

    def objects(self) -> list[dict[str, Any]]:
        if self._lines and self._lines[0][1] != "." and self._lines[0][1][0] != "*":
            self._lines.popleft()  # the scene's name, which may be empty
        objects = []
        while (line := self._line()) != ".":
            if self._words or not line.startswith("*") or not line[1:].strip():
                found = self._words[0] if self._words else line
                raise self._fault(f"'* id' or the final '.' is expected, not {quote(found)}")
            objects.append(self._object(line[1:].strip()))
        if self._words or self._lines:
            raise self._fault("there is more than the counts allow, or text after the final '.'")
        return objects

    def _object(self, name: str) -> dict[str, Any]:
        has_pose = bool(self._lines) and len(self._lines[0][1].split()) > 1
        item: dict[str, Any] = {"id": name, "pose": self._pose() if has_pose else {}}
        for _ in range(self._count()):
            kind, shape = self._shape()
            item.setdefault("meshes" if kind == "mesh" else "primitives", []).append(shape)
            item.setdefault(f"{kind}_poses", []).append(self._pose())
            self._numbers(4)  # its colour
        for _ in range(self._count() if has_pose else 0):
            item.setdefault("subframe_names", []).append(self._word())
            item.setdefault("subframe_poses", []).append(self._pose())
        return item

    def _shape(self) -> tuple[str, dict[str, Any]]:
        word = self._word()
        kind = choice(word, [*_SIZES, "mesh"], f"shape in line {self._number}:")
        if kind == "mesh":
            vertices, triangles = self._count(), self._count()
            return "mesh", {"vertices": self._rows(vertices), "triangles": self._rows(triangles)}
        sizes = self._numbers(_SIZES[kind])
        # A cylinder has its radius first here, and its height first in a message.
        return "primitive", {
            "type": kind,
            "dimensions": sizes[::-1] if kind == "cylinder" else sizes,
        }

    def _rows(self, count: int) -> list[list[float]]:
        rows = []
        for index in range(count):
            if index % _ROWS_PER_CHECKPOINT == 0:
                checkpoint()
            rows.append(self._numbers(3))
        return rows

    def _pose(self) -> dict[str, list[float]]:
        return {"position": self._numbers(3), "orientation": self._numbers(4)}

    def _count(self) -> int:
        if not (word := self._word()).isdecimal() or len(word) > 9:
            raise self._fault(f"a count is expected, not {quote(word)}")
        return int(word)

    def _numbers(self, count: int) -> list[float]:
        numbers = []
        for _ in range(count):
            if not DECIMAL.fullmatch(word := self._word()):
                raise self._fault(f"a number with a decimal point is expected, not {quote(word)}")
            numbers.append(float(word))
        return numbers

    def _word(self) -> str:
        if not self._words:
            self._words.extend(self._line().split())
        return self._words.popleft()

    def _line(self) -> str:
        if not self._lines:
            raise self._fault("the file ends before its final '.', so it may be cut short")
        self._number, line = self._lines.popleft()
        return line

    def _fault(self, what: str) -> PlannerError:
        return PlannerError(f"line {self._number}: {what}. Export the .scene file again.")
