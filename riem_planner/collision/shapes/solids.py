"""The true shapes of links, obstacles and carried objects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import coal
import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.shapes.mesh_files.reading import files_of
from riem_planner.collision.shapes.meshes import Mesh, listed_mesh, read_mesh
from riem_planner.collision.shapes.pieces import CORNERS
from riem_planner.collision.shapes.tally import Tally
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate_mesh
from riem_planner.inputs.sources import Sources
from riem_planner.inputs.values import blaming
from riem_planner.model.description import Description, Shape
from riem_planner.model.tree import Tree

MAX_SOLIDS = 500
"""Of a robot."""
_PRIMITIVES = {
    "box": coal.Box,
    "sphere": coal.Sphere,
    "cylinder": coal.Cylinder,
    "capsule": coal.Capsule,
}
_SPECK = 1e-6
_THICKEST_SKIN = 0.45
"""Of a side, so that a tenth of it is left."""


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
    voxels: Voxels | None = None
    """A cloud's cubes, which are then its true shape. All else describes the box round them."""
    colour: tuple[float, ...] | None = None
    """For pictures: red, green, blue and opacity from 0 to 1, if the request gives them."""

    @cached_property
    def exact(self) -> Any:
        """The true shape, as one of Coal's geometries. A cloud's is in `clouds.measuring`."""
        return self.mesh.exact if self.mesh else _PRIMITIVES[self.kind](*self.size)

    @cached_property
    def hull(self) -> Any:
        """A convex geometry of Coal's that encloses `exact`; the same object for a primitive."""
        return self.exact if self.mesh is None else self.mesh.hull

    @cached_property
    def points(self) -> Array:
        """Points in the body's frame. The solid lies within `padding` of their convex hull."""
        if self.mesh:
            own = self.mesh.whole.points
        elif self.kind == "box":
            own = CORNERS * self.size
        else:
            own = np.outer([-0.5, 0.5], [0.0, 0.0, (*self.size, 0.0)[1]])
        return np.asarray(own @ self.placement.rotation.T + self.placement.translation)

    @cached_property
    def frame(self) -> Array:
        """[4, 3]: its placement as rows: the x, y and z axes, and the origin."""
        return np.array(self.placement.homogeneous[:3].T, order="C")

    @property
    def padding(self) -> float:
        """How far the solid reaches beyond the hull of `points`: a round primitive's radius."""
        return 0.0 if self.kind in ("mesh", "box") else self.size[0]

    @cached_property
    def ball(self) -> tuple[Array, float]:
        """The centre, in the body's frame, and the radius of a ball round the solid."""
        if self.mesh is None:
            if self.kind == "box":
                return self.placement.translation.copy(), math.hypot(*self.size) / 2
            return self.placement.translation.copy(), self.size[0] + sum(self.size[1:]) / 2
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        return centre, float(np.linalg.norm(self.points - centre, axis=1).max())

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest corner of a box round the solid, along the body's axes."""
        rotation, centre = self.placement.rotation, self.placement.translation
        if self.mesh:
            centre = centre + rotation @ self.mesh.bounds.mean(axis=0)
        half = abs(rotation) @ self._sides / 2
        return centre - half, centre + half

    @cached_property
    def box(self) -> Array:
        """3 × 5: a box round the solid.

        The first four columns take a point of the body's frame to the box's centre and axes. The
        last holds its half sides.
        """
        box = np.empty((3, 5))
        box[:, :4] = self.placement.inverse().homogeneous[:3]
        if self.mesh is None:
            box[:, 4] = self._sides / 2
            return box
        axes = self.mesh.whole.axes
        along = self.mesh.whole.points @ axes.T
        box[:, :4] = axes @ box[:, :4]
        box[:, 3] -= (along.min(axis=0) + along.max(axis=0)) / 2
        box[:, 4] = np.ptp(along, axis=0) / 2
        return box

    @cached_property
    def _sides(self) -> Array:
        """Its extent along its own axes."""
        if self.mesh:
            return np.asarray(self.mesh.bounds[1] - self.mesh.bounds[0])
        if self.kind == "box":
            return np.array(self.size)
        width, length = 2 * self.size[0], (*self.size, 0.0)[1]
        return np.array([width, width, length if self.kind == "cylinder" else length + width])

    @property
    def grid_frame(self) -> pin.SE3:
        """Of a cloud: the pose of the frame that its points are given in."""
        assert self.voxels is not None
        return self.placement * pin.SE3(np.eye(3), -self.voxels.middle)

    def skins(self, skin: float | Array) -> Array:
        """What `shrunk` takes off each side, along its own axes: less where it is thin."""
        skins = np.minimum(skin, _THICKEST_SKIN * self._sides)
        if self.kind not in ("box", "mesh"):  # what is round stays so
            skins[: 2 if self.kind == "cylinder" else 3] = skins[0]
        return skins

    def speck(self, point: Array) -> "Solid":
        """A tiny ball of the same name and body, at a point of the body's frame."""
        return Solid(self.link, self.body, pin.SE3(np.eye(3), point), "sphere", (_SPECK,))

    @cached_property
    def corners(self) -> list["Solid"]:
        """Specks at its farthest points along the eight diagonals; none if it is round."""
        if self.mesh:
            own = self.mesh.whole.points
            own = own[(CORNERS @ (own / np.ptp(own, axis=0)).T).argmax(axis=1)]
        elif self.kind == "box":
            own = CORNERS * self.size
        elif self.kind == "cylinder":
            own = CORNERS * [2**0.5 * self.size[0], 2**0.5 * self.size[0], self.size[1]]
        else:
            return []
        return [self.speck(self.placement.act(point)) for point in np.unique(own, axis=0)]

    def shrunk(self, skin: float | Array) -> "Solid":
        """A copy that is smaller on every side by `skin`: one length, or one for each axis.

        A mesh is scaled about its centre.
        """
        skins = self.skins(skin)
        if self.mesh is None:
            across, along = skins[0], 2 * skins[2] if self.kind == "cylinder" else 0.0
            steps = 2 * skins if self.kind == "box" else (across, along)[: len(self.size)]
            return replace(self, size=tuple(np.subtract(self.size, steps).tolist()))
        corners = self.mesh.triangles.reshape(-1, 3)
        centre = corners.min(axis=0) + self._sides / 2
        vertices = centre + (corners - centre) * (1 - 2 * skins / np.maximum(self._sides, _SPECK))
        faces = np.arange(len(corners), dtype=np.int64).reshape(-1, 3)
        return replace(self, mesh=listed_mesh(vertices, faces))


def cloud_solid(name: str, frame: pin.SE3, voxels: Voxels) -> Solid:
    """The obstacle that some voxels are. `frame` is the pose of their grid in the root frame."""
    middle, sides = voxels.middle, np.ptp(voxels.bounds, axis=0).tolist()
    return Solid(name, 0, frame * pin.SE3(np.eye(3), middle), "box", tuple(sides), voxels=voxels)


def size_warnings(solids: Iterable[Solid]) -> list[str]:
    """A warning for each mesh whose size may not be the one that was meant."""
    doubts = (f"{s.link!r}: {s.mesh.doubt}" for s in solids if s.mesh and s.mesh.doubt)
    return list(dict.fromkeys(doubts))


def load_solids(tree: Tree) -> list[Solid]:
    """Every collision shape of every link. One that cannot be loaded is an error."""
    solids, tally = [], Tally("the robot", MAX_SOLIDS)
    for link in tree.description.links.values():
        frame = tree.model.frames[tree.frames[link.name]]
        for shape in link.shapes:
            with blaming(f"link {link.name!r}"):
                mesh = _check(shape, tree.description)
            tally.add(mesh)
            placement = frame.placement * shape.placement
            solids.append(
                Solid(link.name, frame.parentJoint, placement, shape.kind, shape.size, mesh)
            )
    return solids


def load_mesh(
    uri: object, scale: tuple[float, ...], folder: Path | None, sources: Sources | None = None
) -> Mesh:
    """The mesh in a file, by path or URI. The files that it is read from are added to `sources`."""
    path = locate_mesh(uri, folder)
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
