"""The true shapes of links, obstacles and carried objects."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import coal
import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.mesh_files.reading import files_of
from riem_planner.collision.meshes import Mesh, listed_mesh, read_mesh
from riem_planner.collision.pieces import CORNERS
from riem_planner.errors import PlannerError
from riem_planner.model.description import Description, Shape
from riem_planner.model.files import locate
from riem_planner.model.sources import Sources
from riem_planner.model.tree import Tree
from riem_planner.model.values import blaming

_FIND = re.compile(r"^(?:file://)?\$\(find\s+([^\s)]+)\s*\)")
_PRIMITIVES = {
    "box": coal.Box,
    "sphere": coal.Sphere,
    "cylinder": coal.Cylinder,
    "capsule": coal.Capsule,
}


@dataclass(frozen=True, eq=False)
class Solid:
    """One shape, fixed to the body of one of the model's joints."""

    link: str
    """The link's name, or the object's."""
    body: int
    placement: pin.SE3
    """In the body's frame."""
    kind: str
    size: tuple[float, ...] = ()
    """As in a URDF: a box's sides, or a radius and perhaps a length."""
    mesh: Mesh | None = None

    @cached_property
    def exact(self) -> Any:
        """For Coal."""
        return self.mesh.exact if self.mesh else _PRIMITIVES[self.kind](*self.size)

    @cached_property
    def hull(self) -> Any:
        """Convex, and encloses `exact`; the very same object for a primitive."""
        if self.mesh is None:
            return self.exact
        points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
        for point in self.mesh.whole.points:
            points.append(point)
        for face in self.mesh.whole.faces.tolist():
            triangles.append(coal.Triangle(*face))
        return coal.Convex(points, triangles)

    @cached_property
    def points(self) -> Array:
        """In the body's frame. The solid lies within `padding` of their convex hull."""
        if self.mesh:
            own = self.mesh.whole.points
        elif self.kind == "box":
            own = CORNERS * self.size
        else:
            own = np.outer([-0.5, 0.5], [0.0, 0.0, (*self.size, 0.0)[1]])
        return np.asarray(own @ self.placement.rotation.T + self.placement.translation)

    @property
    def padding(self) -> float:
        """See `points`."""
        return 0.0 if self.kind in ("mesh", "box") else self.size[0]

    @cached_property
    def ball(self) -> tuple[Array, float]:
        """The centre, in the body's frame, and the radius of a ball round the solid."""
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        return centre, float(np.linalg.norm(self.points - centre, axis=1).max()) + self.padding

    def corners(self) -> list["Solid"]:
        """Specks at its farthest points along the eight diagonals; none if it is round."""
        if self.mesh:
            own = self.mesh.whole.points
            own = own[np.unique((CORNERS @ (own / np.ptp(own, axis=0)).T).argmax(axis=1))]
        elif self.kind == "box":
            own = CORNERS * self.size
        elif self.kind == "cylinder":
            own = CORNERS * [2**0.5 * self.size[0], 2**0.5 * self.size[0], self.size[1]]
        else:
            return []
        places = (self.placement * pin.SE3(np.eye(3), point) for point in own)
        return [Solid(self.link, self.body, place, "sphere", (1e-6,)) for place in places]

    def shrunk(self, skin: float) -> "Solid | None":
        """Smaller by `skin` on every side, a mesh along its own axes; None if nothing is left."""
        if self.mesh is None:
            steps = {"box": (2, 2, 2), "sphere": (1,), "cylinder": (1, 2), "capsule": (1, 0)}
            size = tuple(np.subtract(self.size, np.multiply(skin, steps[self.kind])).tolist())
            inner = Solid(self.link, self.body, self.placement, self.kind, size)
            return inner if min(size) > 0 else None
        corners = self.mesh.triangles.reshape(-1, 3)
        sides = np.ptp(corners, axis=0)
        if sides.min() <= 2 * skin:
            return None
        centre = corners.min(axis=0) + sides / 2
        vertices = centre + (corners - centre) * (1 - 2 * skin / sides)
        mesh = listed_mesh(vertices, np.arange(len(corners), dtype=np.int64).reshape(-1, 3))
        return Solid(self.link, self.body, self.placement, "mesh", mesh=mesh)


def load_solids(tree: Tree) -> list[Solid]:
    """Every collision shape of every link. One that cannot be loaded is an error."""
    solids = []
    for link in tree.description.links.values():
        frame = tree.model.frames[tree.frames[link.name]]
        for shape in link.shapes:
            with blaming(f"link {link.name!r}"):
                mesh = _check(shape, tree.description)
            placement = frame.placement * shape.placement
            solids.append(
                Solid(link.name, frame.parentJoint, placement, shape.kind, shape.size, mesh)
            )
    return solids


def load_mesh(
    uri: object, scale: tuple[float, ...], folder: Path | None, sources: Sources | None = None
) -> Mesh:
    """The mesh in a file, by path or URI. The files that it is read from are added to `sources`."""
    path = locate(_FIND.sub(r"package://\1", uri) if isinstance(uri, str) else uri, folder)
    with blaming(f"cannot read the mesh {uri} at {path}"):
        if sources is not None:
            for file in files_of(path):
                sources.add(file)
        return read_mesh(path, scale)


def _check(shape: Shape, description: Description) -> Mesh | None:
    if shape.kind == "mesh":
        return load_mesh(shape.uri, tuple(shape.size), description.folder, description.sources)
    if shape.kind not in _PRIMITIVES:
        raise PlannerError(
            f"the collision shape <{shape.kind}> is not supported. "
            f"Use one of: mesh, {', '.join(_PRIMITIVES)}."
        )
    if min(shape.size) < 0:
        raise PlannerError(f"its collision {shape.kind} has the negative size {min(shape.size):g}.")
    return None
