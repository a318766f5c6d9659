"""An octomap's occupied cells, from a .bt or .ot file or from the data of a ROS message.

They are read here, since OctoMap's own reader takes an .ot file that is cut short for a whole one.
Both forms list the nodes depth first, from a root of 2¹⁶ cells a side, centred on the origin.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.files import read_content
from riem_planner.collision.clouds.voxels import require_few_points
from riem_planner.collision.shapes.mesh_files.surface import ROWS_PER_CHECKPOINT, cut_short
from riem_planner.errors import PlannerError

_DEPTH = 16
_NODE_BYTES = {"OcTree": 5, "OcTreeStamped": 5, "ColorOcTree": 8}
"""In the full form: the log odds, perhaps a colour, and a bit for each child."""
_OCCUPIED, _INNER = 2, 3
"""Of a child's two bits in the binary form."""
_HEADER = re.compile(rb"# Octomap OcTree (binary )?file(.*?)\ndata\r?\n", re.DOTALL)
_Leaf = tuple[int, int]
"""A node's path from the root, at three bits a level, and its depth."""


def read_octomap(path: Path) -> tuple[Array, float]:
    """The centres [cell, coordinate] of a file's occupied cells, and their side, in metres."""
    content = read_content(path)
    if not (header := _HEADER.match(content)):
        raise PlannerError("it has no octomap's header. Give a .bt or an .ot file.")
    lines = (line.split() for line in header[2].decode("latin-1").splitlines())
    stated = {words[0]: words[1] for words in lines if len(words) == 2}
    try:
        kind, side = stated["id"], float(stated["res"])
    except (KeyError, ValueError):
        raise cut_short("its header lacks 'id' or 'res'") from None
    return side * occupied_cells(content[header.end() :], kind, bool(header[1])), side


def occupied_cells(data: bytes, kind: str, binary: bool) -> Array:
    """[cell, coordinate]: their centres, in cells. Free and unknown ones are left out.

    Args:
        kind: the tree's class, which is a message's `id`.
        binary: whether the data say only what is free or occupied, and not how likely.
    """
    if not binary and kind not in _NODE_BYTES:
        raise PlannerError(
            f"a full octomap of the kind {kind!r} cannot be read. Save it in the binary form, or "
            f"as one of {', '.join(_NODE_BYTES)}."
        )
    found = _leaves(data, 2 if binary else _NODE_BYTES[kind], binary) if data else ()
    paths, depths = np.fromiter(found, np.dtype((np.int64, 2))).T
    levels = _DEPTH - depths
    require_few_points(int((8.0**levels).sum()))
    counts = 8**levels
    # The cells of a larger leaf are those whose paths begin with its own.
    keys = np.repeat(paths * counts - (np.cumsum(counts) - counts), counts)
    keys += np.arange(len(keys))
    cells = np.zeros((3, len(keys)), np.int64)
    for axis, level in np.ndindex(3, _DEPTH):
        cells[axis] |= (keys >> (3 * level + axis) & 1) << level
    return np.asarray(cells.T - 2 ** (_DEPTH - 1) + 0.5)


def _leaves(data: bytes, size: int, binary: bool) -> Iterator[_Leaf]:
    """The occupied leaves. `size` is the number of bytes of a node."""
    waiting: list[_Leaf] = [(0, 0)]
    for count, at in enumerate(range(0, len(data) - size + 1, size), 1):
        if count % ROWS_PER_CHECKPOINT == 0:
            checkpoint()
        path, depth = waiting.pop()
        children = data[at] | data[at + 1] << 8 if binary else data[at + size - 1]
        if children and depth == _DEPTH:
            raise cut_short(f"its tree is deeper than {_DEPTH} levels")
        if not children:
            # OctoMap takes a binary node that lists no children for a solid one. NaN counts too.
            if binary or not struct.unpack_from("<f", data, at)[0] < 0:
                yield path, depth
        else:
            for child in range(7, -1, -1):
                state = children >> 2 * child & 3 if binary else _INNER * (children >> child & 1)
                if state == _INNER:
                    waiting.append((8 * path + child, depth + 1))
                elif state == _OCCUPIED:
                    yield 8 * path + child, depth + 1
        if not waiting:
            if at + size < len(data):
                raise cut_short("it goes on after its tree has ended")
            return
    raise cut_short("it ends in the middle of its tree")
