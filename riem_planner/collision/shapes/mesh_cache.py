"""Meshes that are kept between requests, since reading and fitting one can take seconds."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from riem_planner.collision.shapes.meshes import Mesh

_SPARE_MESHES = 64
_MOST_TRIANGLES = 2_000_000


class MeshCache:
    """Finds any mesh that is still in use, and holds on to those that were used last.

    It has room for the largest scene so far, twice over. With a fixed number of places, a scene
    with one mesh more would push out each of its meshes just before the next request needed it.
    """

    def __init__(self) -> None:
        self._alive: WeakValueDictionary[Hashable, Mesh] = WeakValueDictionary()
        self._recent: OrderedDict[Mesh, None] = OrderedDict()
        self._places, self._triangles = _SPARE_MESHES, 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], "Mesh"]) -> "Mesh":
        """The mesh with this key. If there is none, `make` makes it."""
        mesh = self._alive.get(key) or make()
        with self._lock:
            mesh = self._alive.setdefault(key, mesh)
            self._hold(mesh)
        return mesh

    def keep_together(self, meshes: Collection["Mesh"]) -> None:
        """Make room for all the meshes of one scene, and hold on to them."""
        with self._lock:
            self._places = max(self._places, _SPARE_MESHES + 2 * len(meshes))
            for mesh in meshes:
                self._hold(mesh)

    def _hold(self, mesh: "Mesh") -> None:
        if mesh not in self._recent:
            self._recent[mesh] = None
            self._triangles += len(mesh.triangles)
        self._recent.move_to_end(mesh)
        while len(self._recent) > self._places or self._triangles > _MOST_TRIANGLES:
            oldest, _ = self._recent.popitem(last=False)
            self._triangles -= len(oldest.triangles)


MESHES = MeshCache()
