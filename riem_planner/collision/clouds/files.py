"""A file of points → their coordinates: PLY by trimesh, PCD by pypcd4, and NPY by NumPy."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.collision.clouds.voxels import require_few_points
from riem_planner.collision.shapes.mesh_files.surface import cut_short
from riem_planner.errors import PlannerError

MAX_BYTES = 512 << 20
_PLY_COUNT = re.compile(rb"^\s*element\s+vertex\s+(\d+)", re.MULTILINE)
_PCD_COUNT = re.compile(rb"^\s*POINTS\s+(\d+)", re.MULTILINE)
_PCD_TEXT = re.compile(rb"^DATA\s+ascii", re.MULTILINE)


def read_content(path: Path) -> bytes:
    """All of a sensor's file. One that is too large is refused before it is read."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PlannerError(
                f"it holds more than the limit of {MAX_BYTES >> 20} MB. Crop it, or thin it out."
            )
        with path.open("rb") as stream:
            content = stream.read(path.stat().st_size or MAX_BYTES)  # a pipe states no size
    except OSError as error:
        raise PlannerError(f"{error.strerror or error}.") from None
    if content.startswith(b"version https://git-lfs"):
        raise PlannerError("it is a Git LFS pointer. Run `git lfs pull` in its repository.")
    return content


def read_points(path: Path) -> Any:
    """An array of the points in a file: [point, 3], or as `coordinates` takes it."""
    if (read := _READERS.get(path.suffix.lower())) is None:
        raise PlannerError(
            f"only {', '.join(_READERS)} files can be read as points. Convert it, or give an "
            "octomap's file as 'octomap'."
        )
    content = read_content(path)
    try:
        return read(content)
    except PlannerError:
        raise
    except ImportError as error:
        raise PlannerError(f"{error}. docs/install.md lists what reading clouds needs.") from None
    except Exception as error:
        reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise cut_short(reason) from None


def coordinates(array: Any) -> Any:
    """[point, 3], from an array of numbers whose last axis is x, y, z, or one with those fields."""
    if array.dtype.names and set("xyz") <= set(array.dtype.names):
        array = np.stack([array[axis] for axis in "xyz"], axis=-1)
    if array.size == 0:
        return np.zeros((0, 3))
    if array.dtype.kind not in "fiu" or array.ndim < 2 or array.shape[-1] != 3:
        raise PlannerError(
            f"points must be rows of three numbers x, y, z, not an array of {array.dtype} with the "
            f"shape {array.shape}. Leave out other columns, such as colours."
        )
    return array.reshape(-1, 3)


def _read_ply(content: bytes) -> Any:
    from trimesh.exchange.ply import load_ply

    count = _announced(_PLY_COUNT, content, "PLY")
    loaded = load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True)
    if len(loaded.get("faces", ())):
        raise PlannerError(
            "it has faces, and its corners alone would leave them open. List it under 'meshes', "
            "or save it without faces."
        )
    return _complete(np.asarray(loaded.get("vertices", ()), float), count)


def _read_pcd(content: bytes) -> Any:
    from pypcd4 import PointCloud

    count = _announced(_PCD_COUNT, content, "PCD")
    if _PCD_TEXT.search(content[:4096]):  # pypcd4 takes only single spaces
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    stream: Any = io.BytesIO(content)
    return _complete(np.atleast_1d(PointCloud.from_fileobj(stream).pc_data), count)


def _read_npy(content: bytes) -> Any:
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def _announced(pattern: re.Pattern[bytes], content: bytes, kind: str) -> int:
    if not (found := pattern.search(content[: 1 << 16])):
        raise cut_short(f"it has no {kind} header that counts its points")
    require_few_points(int(found[1]))
    return int(found[1])


def _complete(rows: Any, count: int) -> Any:
    """Both libraries take a file that ends early for a whole one."""
    if len(rows) != count:
        raise cut_short(f"it holds {len(rows):,} points, and its header announces {count:,}")
    return rows


_READERS: dict[str, Callable[[bytes], Any]] = {
    ".ply": _read_ply,
    ".pcd": _read_pcd,
    ".npy": _read_npy,
}
