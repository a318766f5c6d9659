"""Triangle meshes: loading them, their inside, and cutting them into nearly convex patches."""

import hashlib
import heapq
import itertools
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import coal
import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint, off_the_clock
from riem_planner.collision.kernel.triangles import depth, nearest_points
from riem_planner.collision.shapes.mesh_cache import MESHES
from riem_planner.collision.shapes.mesh_files.reading import files_of, read_surface
from riem_planner.collision.shapes.pieces import Patch, convex_hull
from riem_planner.errors import PlannerError
from riem_planner.inputs.sources import version

_ON_PLANE = 1e-7
_ROUNDING = 1e-5
"""Of a volume, from vertices that a file gives in single precision."""
_STRAY = 0.01
"""How far from its faces a file's lines may lie, in metres. Vendors' files have loose edges."""
_PROBES = 120
_TRIAL_TRIANGLES = 400
"""About this many, and the large ones, are enough to choose between cuts."""
_TESTS_PER_CHECKPOINT = 2_000_000
"""Of one point against one triangle."""
_PROBE_WEIGHTS = np.array([[2, 2, 2], [3, 3, 0], [0, 3, 3], [3, 0, 3]]) / 6


class Mesh:
    """A surface of triangles. Those of its connected shells that are closed enclose a solid."""

    def __init__(self, vertices: Array, faces: NDArray[np.int64], doubt: str = "") -> None:
        self.doubt = doubt
        """A warning about its size, or ""."""
        self.triangles: Array = vertices[faces]
        self.bounds: Array = np.array(
            [self.triangles.min(axis=(0, 1)), self.triangles.max(axis=(0, 1))]
        )
        """The lowest and the highest corner of the box round it."""
        self._indexed = vertices, faces
        self._fitted: dict[tuple[float, int], list[Patch]] = {}

    @cached_property
    def whole(self) -> Patch:
        """All its triangles as one patch, with their convex hull."""
        return Patch(self.triangles)

    @cached_property
    def exact(self) -> Any:
        """Its triangles as Coal's tree of boxes. Built when first needed, as that is slow."""
        vertices, faces = self._indexed
        model = coal.BVHModelOBBRSS()
        model.beginModel(len(faces), len(vertices))
        model.addVertices(vertices)
        model.addTriangles(faces)
        model.endModel()
        return model

    @cached_property
    def hull(self) -> Any:
        """Its convex hull, as one of Coal's geometries."""
        points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
        for point in self.whole.points:
            points.append(point)
        for face in self.whole.faces.tolist():
            triangles.append(coal.Triangle(*face))
        return coal.Convex(points, triangles)

    @cached_property
    def is_convex(self) -> bool:
        """Whether it is one closed shell that fills its hull, but for rounding."""
        hull, centre = self.whole.points[self.whole.faces], self.whole.points.mean(axis=0)
        volume, most = (
            np.linalg.det(self.triangles - centre).sum(),
            abs(np.linalg.det(hull - centre)).sum(),
        )
        return self._shells[1].tolist() == [1.0] and bool(
            abs(abs(volume) - most) < _ROUNDING * most
        )

    @cached_property
    def landmarks(self) -> Array:
        """One point of each shell. They tell whether a shell lies inside another solid."""
        return self.triangles[np.unique(self._shells[0], return_index=True)[1], 0]

    def contains_any(self, points: Array) -> bool:
        """Whether any of some points is in the solid."""
        low, high = self.bounds
        points = np.array(points[((points > low) & (points < high)).all(axis=1)], float, order="C")
        rows = self.triangles.reshape(-1, 9)
        for some in _batches(points, len(rows)):
            if any(depth(rows, *self._shells, some, row) > 0 for row in range(len(some))):
                return True
        return False

    def patches(self, tolerance: float, most: int) -> list[Patch]:
        """Cover the surface, cutting the worst patch until no hull stands out by the tolerance."""
        if (tolerance, most) not in self._fitted:
            order, queue, fresh = itertools.count(), list[Any](), [self.whole]
            while fresh:
                for patch in fresh:
                    checkpoint()
                    excess, *where = self._hollow(patch, tolerance)
                    heapq.heappush(queue, (-excess, next(order), patch, where))
                fresh = []
                if -queue[0][0] > tolerance and len(queue) < most:
                    _, _, patch, where = heapq.heappop(queue)
                    fresh = _split(patch, *where)
            self._fitted[tolerance, most] = [entry[2] for entry in queue]
        return self._fitted[tolerance, most]

    def looseness(self, patch: Patch) -> float:
        """An estimate of how far a patch's hull stands out. Hollows between probes are missed."""
        patch.hollow = patch.hollow or self._hollow(patch, 0.0)
        return patch.hollow[0] + 0.01 * float(np.ptp(patch.points, axis=0).max())

    def split(self, patch: Patch) -> list[Patch]:
        """Two patches that cover this one more closely."""
        patch.hollow = patch.hollow or self._hollow(patch, 0.0)
        patch.halves = patch.halves or _split(patch, *patch.hollow[1:])
        return patch.halves

    def _hollow(self, patch: Patch, tolerance: float) -> tuple[float, Array, Array]:
        """How far the hull is seen to stand out from the solid, where, and the point below."""
        faces = patch.points[patch.faces]
        areas = np.linalg.norm(np.cross(*(faces[:, 1:] - faces[:, :1]).swapaxes(0, 1)), axis=1)
        probes = (_PROBE_WEIGHTS @ faces[np.argsort(-areas)[:_PROBES]]).reshape(-1, 3)
        nearest = _nearest(patch.triangles, probes, tolerance)
        gaps = np.linalg.norm(probes - nearest, axis=1)
        stride = 1 + _TESTS_PER_CHECKPOINT // len(self.triangles)
        for count, index in enumerate(np.argsort(-gaps), 1):
            if count % stride == 0:
                checkpoint()
            if gaps[index] <= max(tolerance, _ON_PLANE):
                break
            # A probe on the cut through a wall may also lie on the surface of another patch.
            within = probes[index] + 1e-4 * (patch.points.mean(axis=0) - probes[index])
            if not self.contains_any(within[None]):
                return float(gaps[index]), probes[index], nearest[index]
        return 0.0, patch.points.mean(axis=0), patch.points.mean(axis=0)

    @cached_property
    def _shells(self) -> tuple[NDArray[np.int64], Array]:
        """Each triangle's shell, and each shell's sign: 1 if solid, 0 if open, -1 if a cavity."""
        corners = self.triangles.reshape(-1, 3).round(7) + 0.0
        points, welded = _welded(corners)
        checkpoint()
        faces, size = welded.reshape(-1, 3), len(points)
        tails, heads = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
        with off_the_clock():  # slow to import, and only meshes need them
            from scipy.sparse import coo_array
            from scipy.sparse.csgraph import connected_components
        graph = coo_array((np.ones(len(tails)), (tails, heads)), (size, size))
        count, labels = connected_components(graph, directed=False)
        checkpoint()
        keys = np.minimum(tails, heads) * size + np.maximum(tails, heads)
        edges, edge = np.unique(keys, return_inverse=True)
        owner, shells = labels[edges // size], labels[faces[:, 0]].astype(np.int64)
        closed = np.bincount(owner, np.bincount(edge, tails != heads) % 2, count) == 0
        oriented = np.bincount(owner, abs(np.bincount(edge, np.sign(tails - heads))), count) == 0
        checkpoint()
        volumes = np.bincount(shells, np.linalg.det(self.triangles), count) * (closed & oriented)
        signs = closed.astype(float)
        if -volumes.min() < volumes.max():
            rows, first = self.triangles.reshape(-1, 9), np.unique(shells, return_index=True)[1]
            outward = (volumes > 0).astype(float)
            for shell in np.flatnonzero(volumes < 0):  # inside out, and within another
                checkpoint()
                own = self.triangles[shells == shell].reshape(-1, 3)
                rim = np.vstack([own[own.argmin(0)], own[own.argmax(0)], rows[first[shell], :3]])
                if all(depth(rows, shells, outward, rim, row) > 0 for row in range(len(rim))):
                    signs[shell] = -1.0
        return shells, signs


def read_mesh(path: Path, scale: tuple[float, ...]) -> Mesh:
    """The mesh in a file, in metres. It is read again only when its content has changed."""
    if 0 in scale:
        raise PlannerError("its scale is 0.")
    key = path.absolute(), scale, tuple(map(version, files_of(path)))
    return MESHES.get(key, lambda: _read(path, scale))


def _read(path: Path, scale: tuple[float, ...]) -> Mesh:
    surface = read_surface(path, scale)
    checkpoint()
    vertices, corners = _welded(surface.triangles.reshape(-1, 3))
    mesh = Mesh(vertices, corners.reshape(-1, 3), surface.doubt)
    if len(surface.strays):
        _check_strays(mesh, _welded(surface.strays)[0])
    return mesh


def _welded(points: Array) -> tuple[Array, NDArray[np.int64]]:
    """The distinct rows, sorted, and each row's place among them. Quicker than `np.unique`."""
    order = np.lexsort(points.T[::-1])
    ordered = points[order]
    fresh = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    places = np.empty(len(points), np.int64)
    places[order] = np.cumsum(fresh) - 1
    return ordered[fresh], places


def _batches(points: Array, triangles: int) -> Iterator[Array]:
    """Points to test against so many triangles, a few at a time, with checkpoints in between."""
    size = 1 + _TESTS_PER_CHECKPOINT // triangles
    for first in range(0, len(points), size):
        if first:
            checkpoint()
        yield points[first : first + size]


def _nearest(triangles: Array, points: Array, enough: float) -> Array:
    """For each point, the nearest on the triangles, or else any that is within `enough`."""
    rows = triangles.reshape(-1, 9)
    return np.vstack(
        [nearest_points(rows, some, float(enough)) for some in _batches(points, len(rows))]
    )


def _check_strays(mesh: Mesh, points: Array) -> None:
    """Refuse lines and points that stand clear of the mesh. Those that outline it add nothing."""
    nearest = _nearest(mesh.triangles, points, _STRAY)
    for point in points[np.linalg.norm(points - nearest, axis=1) > _STRAY]:
        checkpoint()
        if not mesh.contains_any(point[None]):
            raise PlannerError(
                f"it has lines or points away from its faces, as at {point.round(4).tolist()}, "
                "which cannot be checked. Delete them or give them a surface; if the file is cut "
                "short, copy it again."
            )


def listed_mesh(vertices: Array, faces: NDArray[np.int64]) -> Mesh:
    """Make a mesh from [vertex, 3] and [triangle, 3], or find a recent one that is equal."""
    digest = hashlib.sha256(vertices.tobytes() + faces.tobytes()).digest()
    return MESHES.get((len(vertices), digest), lambda: Mesh(vertices.copy(), faces.copy()))


def _split(patch: Patch, above: Array, below: Array) -> list[Patch]:
    """Cut a patch in two, at a hollow whose roof is at `above` and whose floor is at `below`.

    The cut runs along the hollow's wall, unless one across it leaves clearly less volume.
    """
    planes = [(axis, above, 1.0) for axis in patch.axes]
    if (gap := np.linalg.norm(above - below)) > _ON_PLANE:
        planes.insert(0, ((above - below) / gap, below, 0.9))
    else:
        planes = [planes[np.ptp(patch.points @ patch.axes.T, axis=0).argmax()]]
    options, triangles = [], patch.triangles
    stride = 1 + len(triangles) // _TRIAL_TRIANGLES
    for normal, point, preference in planes:
        checkpoint()
        heights = (triangles - point) @ normal
        if heights.min() < -_ON_PLANE and heights.max() > _ON_PLANE:
            sizes = np.ptp(heights, axis=1)
            some = (np.arange(len(heights)) % stride == 0) | (sizes > 0.2 * np.ptp(heights))
            halves = [half for half in _cut(triangles[some], heights[some]) if len(half)]
            volume = sum(convex_hull(half.reshape(-1, 3)).volume for half in halves)
            options.append((preference * volume, heights))
    if options:
        heights = min(options, key=lambda option: option[0])[1]
        return [Patch(half) for half in _cut(triangles, heights)]
    if len(patch.triangles) == 1:
        return [patch]
    centres = patch.triangles.mean(axis=1)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
    return [Patch(patch.triangles[half]) for half in np.array_split(order, 2)]


def _cut(triangles: Array, heights: Array) -> tuple[Array, Array]:
    """The triangles above a plane and those on or below it, from their corners' heights."""
    heights = np.where(abs(heights) <= _ON_PLANE, 0.0, heights)
    under, over = heights.max(axis=1) <= 0, heights.min(axis=1) >= 0
    crossing, heights = triangles[~under & ~over], heights[~under & ~over]
    up = heights > 0
    alone_up = up.sum(axis=1) == 1
    order = ((up == alone_up[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(crossing, order[..., None], 1).swapaxes(0, 1)
    ha, hb, hc = np.take_along_axis(heights, order, 1).T[..., None]
    ab, ac = a + (b - a) * ha / (ha - hb), a + (c - a) * ha / (ha - hc)
    tip, base = np.stack([a, ab, ac], 1), [np.stack([ab, b, c], 1), np.stack([ab, c, ac], 1)]
    return (
        np.concatenate([triangles[over & ~under], tip[alone_up], *(t[~alone_up] for t in base)]),
        np.concatenate([triangles[under], tip[~alone_up], *(t[alone_up] for t in base)]),
    )
