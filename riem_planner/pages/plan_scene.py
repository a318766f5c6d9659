"""The stick figure of a report's animation."""

from typing import Any

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.pages.skeleton import bars, body_poses


def scene_data(robot: Robot, _links: object, _objects: object, positions: Array) -> dict[str, Any]:
    """The bars in their bodies' frames, and the bodies' poses for each row of positions."""
    return {
        "bars": [[body, start.tolist(), end.tolist()] for body, start, end in bars(robot, set())],
        "poses": body_poses(robot, positions)[:, :, :3],
    }
