"""Where to put the camera, and the floor."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.pages.scenery.drawing import Drawing, RigidNode, Skin, moved, pointing

FIELD_OF_VIEW = 0.6
"""From the top of the picture to its bottom, in radians."""
_ELEVATION = 0.42
_BEARINGS = np.radians(np.arange(15, 360, 30))
_ASLANT = 0.65
"""The cosine of the best angle between the camera and the side on which the arm works."""
_FLAT = 0.45
"""A motion that is thinner than this share of its width is seen face on."""
_SAMPLED_FRAMES = 16
_MOST_BLOCKS = 200


def upward(gravity: Array) -> Array:
    """The unit vector against gravity; z if there is none."""
    size = np.linalg.norm(gravity)
    return np.asarray(-gravity / size if size else [0.0, 0.0, 1.0])


def framed(nodes: dict[str, RigidNode], times: Array, up: Array, wanted: Array) -> Drawing:
    """A drawing whose camera sees all the motion, what is near it, and the points `wanted`.

    It looks from the side from which the motion is widest and least hidden by obstacles.
    """
    standing = {
        name: node
        for name, node in nodes.items()
        if name.startswith("/objects/") and len(node.poses) == 1
    }
    action = np.vstack([wanted, *(extent(nodes[name]) for name in nodes if name not in standing)])
    low, high = action.min(axis=0), action.max(axis=0)
    spare = 0.15 * np.linalg.norm(high - low)
    near = (extent(node).clip(low - spare, high + spare) for node in standing.values())
    seen = np.vstack([action, *near])
    centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
    sides = np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS), 0 * _BEARINGS])
    sides = moved(pointing(np.zeros(3), up), sides)
    views = np.cos(_ELEVATION) * sides + np.sin(_ELEVATION) * up
    widths = np.ptp(action @ np.cross(up, sides).T, axis=0)
    widths /= widths.max() or 1.0
    front = action.mean(axis=0) - (action.mean(axis=0) @ up) * up
    aslant = -abs(sides @ front / (np.linalg.norm(front) or 1.0) - _ASLANT)
    blocks = list(standing.values())[:_MOST_BLOCKS]
    hidden = np.array([_hidden(action, view, blocks) for view in views])
    view = views[np.argmax(widths + aslant * (widths.min() > _FLAT) - 3 * hidden)]
    depths = (seen - centre) @ view
    right = np.cross(up, view) / np.cos(_ELEVATION)
    across = abs((seen - centre) @ np.column_stack([right, np.cross(view, right)])).max(axis=1)
    distance = max((depths + across / np.tan(FIELD_OF_VIEW / 2)).max(), 1e-3)
    return Drawing(nodes, times, centre + 1.08 * distance * view, centre, up)


def extent(node: RigidNode) -> Array:
    """[point, 3]: the corners of the box round a node's skins, in a few of the frames."""
    skins = [part.vertices for part in node.parts if isinstance(part, Skin)]
    if not skins:
        return np.zeros((0, 3))
    corners = np.reshape(np.meshgrid(*_bounds(node).T), (3, 8)).T
    return moved(node.poses[:: 1 + len(node.poses) // _SAMPLED_FRAMES], corners).reshape(-1, 3)


def _bounds(node: RigidNode) -> Array:
    vertices = np.vstack([part.vertices for part in node.parts if isinstance(part, Skin)])
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def _hidden(points: Array, view: Array, blocks: list[RigidNode]) -> float:
    """The share of the points from which the way toward the camera leads through a node's box."""
    hidden = np.zeros(len(points), bool)
    for block in blocks:
        inverse = np.linalg.inv(block.poses[0])
        direction = inverse[:3, :3] @ view + 1e-12
        crossings = (_bounds(block)[:, None] - moved(inverse, points)) / direction
        enters, leaves = crossings.min(axis=0).max(axis=1), crossings.max(axis=0).min(axis=1)
        hidden |= (enters > 0) & (enters < leaves)
    return float(hidden.mean())
