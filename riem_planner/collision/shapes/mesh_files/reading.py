"""A mesh file of any format → its surface in metres."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from riem_planner.collision.shapes.mesh_files.dae import read_dae
from riem_planner.collision.shapes.mesh_files.gltf import buffer_files, read_gltf
from riem_planner.collision.shapes.mesh_files.ply import read_ply
from riem_planner.collision.shapes.mesh_files.polygon_lists import read_obj, read_off
from riem_planner.collision.shapes.mesh_files.stl import read_stl
from riem_planner.collision.shapes.mesh_files.surface import (
    EXPORT_AGAIN,
    Surface,
    cut_short,
    read_bytes,
    require_small,
)
from riem_planner.collision.shapes.mesh_files.three_mf import read_3mf
from riem_planner.errors import PlannerError

_GLTF = (".glb", ".gltf")
_READERS: dict[str, Callable[[bytes], Surface]] = {
    ".stl": read_stl,
    ".obj": read_obj,
    ".dae": read_dae,
    ".ply": read_ply,
    ".off": read_off,
    ".3mf": read_3mf,
}
_LFS_POINTER = b"version https://git-lfs"
_SHRUNK_TWICE = 0.05
"""Metres across, below which a mesh whose scale repeats its unit is taken for a mistake."""
_SPECK = 0.01
"""Metres across, below which a mesh may be in metres although it states a smaller unit."""


def files_of(path: Path) -> list[Path]:
    """The file, and any others from which its shape is read. One that is too large is refused."""
    with _explained():
        files = [path]
        if path.suffix.lower() in _GLTF:
            files += buffer_files(path).values()
        require_small(sum(file.stat().st_size for file in files))
        return files


def read_surface(path: Path, scale: tuple[float, ...]) -> Surface:
    """All that a file draws, in metres, stretched by `scale` along its axes."""
    suffix = path.suffix.lower()
    if suffix not in (*_READERS, *_GLTF):
        raise PlannerError(
            f"only {', '.join([*_READERS, *_GLTF])} files can be read with all their parts and "
            "their unit. Convert it to one of those, with Blender or MeshLab for example."
        )
    with _explained():
        if (content := read_bytes(path)).startswith(_LFS_POINTER):
            raise PlannerError("it is a Git LFS pointer. Run `git lfs pull` in its repository.")
        stated = read_gltf(path) if suffix in _GLTF else _READERS[suffix](content)
    if not (np.isfinite(stated.triangles).all() and np.isfinite(stated.strays).all()):
        raise cut_short("a vertex is not finite")
    surface = stated.placed(np.diag([*np.multiply(scale, stated.unit), 1.0]))
    triangles = surface.triangles
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).any(axis=2).all(axis=1)]
    if not len(triangles):
        raise PlannerError(f"it has no faces, and points or lines have no surface. {EXPORT_AGAIN}")
    size = np.ptp(triangles.reshape(-1, 3), axis=0).max()
    if stated.unit < 1 and np.allclose(np.abs(scale), stated.unit) and size < _SHRUNK_TWICE:
        raise PlannerError(
            f"it states its own unit of {stated.unit:g} m, and its scale shrinks it as much again, "
            f"to {1e3 * size:.3g} mm across. Remove the scale."
        )
    doubt = ""
    if stated.unit != 1 and (size < _SPECK or not np.allclose(np.abs(scale), 1)):
        doubt = (
            f"the mesh {path.name} is {1e3 * size:.4g} mm across, by its own unit of "
            f"{stated.unit:g} m times its scale. If that is wrong, change the scale."
        )
    return Surface(triangles, surface.strays, doubt=doubt)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn whatever a library raises on a bad file into a refusal."""
    try:
        yield
    except PlannerError:
        raise
    except OSError as error:
        raise PlannerError(f"{error.strerror or error}.") from None
    except ImportError as error:
        raise PlannerError(f"{error}. docs/install.md lists what reading meshes needs.") from None
    except Exception as error:
        reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise PlannerError(
            f"it is damaged, or not what its suffix says: {reason}. {EXPORT_AGAIN}"
        ) from None
