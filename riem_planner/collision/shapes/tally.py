"""The limits on the size of a scene and of a robot's geometry, checked as each shape is read."""

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_cache import MESHES
from riem_planner.collision.shapes.meshes import Mesh
from riem_planner.errors import PlannerError

MAX_TOTAL_TRIANGLES = 1_000_000
_SHAPES_PER_CHECKPOINT = 50


class Tally:
    """Counts shapes and triangles, and refuses the first that is too many.

    Args:
        owner: what has the shapes, for messages: "the scene" or "the robot".
    """

    def __init__(self, owner: str, most_shapes: int) -> None:
        self._owner, self._most_shapes = owner, most_shapes
        self._shapes = self._triangles = 0
        self._meshes: set[Mesh] = set()

    def add(self, mesh: Mesh | None = None) -> None:
        """Count one primitive or mesh. The triangles of a repeated mesh count once."""
        self._shapes += 1
        if self._shapes > self._most_shapes:
            raise PlannerError(
                f"{self._owner} has too many shapes; at most {self._most_shapes} are "
                "accepted. Leave out what the arm cannot reach, or cover several shapes by one."
            )
        if mesh is not None and mesh not in self._meshes:
            self._meshes.add(mesh)
            self._triangles += len(mesh.triangles)
        if self._triangles > MAX_TOTAL_TRIANGLES:
            raise PlannerError(
                f"the meshes of {self._owner} have more than {MAX_TOTAL_TRIANGLES:,} triangles "
                "together. Simplify them, or replace some by boxes."
            )
        if mesh is not None or self._shapes % _SHAPES_PER_CHECKPOINT == 0:
            checkpoint()

    def keep_meshes(self) -> None:
        """Keep all the meshes that were counted for later requests."""
        MESHES.keep_together(self._meshes)
