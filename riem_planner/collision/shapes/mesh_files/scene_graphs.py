"""The parts of a trimesh scene, each where its nodes put it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from riem_planner.collision.shapes.mesh_files.polygons import from_polygons
from riem_planner.collision.shapes.mesh_files.surface import Surface


def placed_parts(scene: Any) -> Iterator[Surface]:
    """One surface for each time that the scene shows a mesh or a cloud of points."""
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        part = scene.geometry[name]
        vertices = np.array(part.vertices, float)
        if hasattr(part, "faces"):
            yield from_polygons(vertices, np.array(part.faces)).placed(matrix)
        else:
            yield Surface(strays=vertices).placed(matrix)
