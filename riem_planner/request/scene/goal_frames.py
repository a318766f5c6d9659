"""Giving the robot those of a scene's frames that a request's goals and constraints name."""

from collections.abc import Iterator, Mapping
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.model.description import NamedFrame
from riem_planner.model.relocking import with_placed_frames
from riem_planner.model.robot import Robot
from riem_planner.request.scene.frames import SceneFrames
from riem_planner.request.steps import unread_steps

_FRAME_KEYS = ("frame", "relative_to", "frame_id")
_STEP_KEYS = ("keep", "path", "tool_speed")
"""Those that a step takes from the request."""
_DEEPEST = 12


def with_scene_frames(robot: Robot, frames: SceneFrames, request: Mapping[str, Any]) -> Robot:
    """Copy the robot with the frames that the request names; no more, since each set is slow.

    An object's frames are where it is at the start, so none may be named once it has been moved.
    """
    motion = [request.get(key) for key in ("goal", "via", "steps", *_STEP_KEYS)]
    added = {}
    for name in dict.fromkeys(_named(motion)):
        if name not in robot.tree.frames and (frames.owner(name) or name in frames.fixed.placed):
            found = frames.find(name)
            base = robot.description.link_of(found.link)
            added[name] = NamedFrame(base.link, base.placement * found.placement)
    moved: dict[str | None, int] = {}
    for number, step in enumerate(unread_steps(request.get("steps")), 1):
        keys = {key: request.get(key) for key in _STEP_KEYS} | dict(step)
        for name in _named(keys):
            if name in added and (owner := frames.owner(name)) in moved:
                raise PlannerError(
                    f"step {number}: {name!r} is where {owner!r} is at the start, and step "
                    f"{moved[owner]} has picked or placed that. Name a frame of 'frames' instead."
                )
        picked = step.get("pick")
        picked = picked.get("object") if isinstance(picked, Mapping) else None
        ids = step.get("place"), picked.get("id") if isinstance(picked, Mapping) else None
        moved = {str(one): number for one in ids if one is not None} | moved
    return with_placed_frames(robot, robot.description.frames | added) if added else robot


def _named(value: object, depth: int = _DEEPEST) -> Iterator[str]:
    """The names of frames anywhere in a part of a request that is not yet checked."""
    if depth and isinstance(value, Mapping):
        yield from (value[key] for key in _FRAME_KEYS if isinstance(value.get(key), str))
        value = list(value.values())
    if depth and isinstance(value, (list, tuple)):
        for item in value:
            if not isinstance(item, (int, float, str)):
                yield from _named(item, depth - 1)
