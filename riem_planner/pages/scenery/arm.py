"""The robot in a drawing."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate_mesh
from riem_planner.model.description import Visual
from riem_planner.model.robot import Robot
from riem_planner.pages.scenery.drawing import Colour, Part, RigidNode, Skin, hex_colour
from riem_planner.pages.scenery.skins import PRIMITIVES, ball, primitive, rod, solid_skin
from riem_planner.pages.scenery.visual_meshes import mesh_skins
from riem_planner.pages.skeleton import bars

_STEEL, _JOINT = hex_colour("#b4bcc6"), hex_colour("#3c4654")
_CHECKED = hex_colour("#19a7a0", 0.5)


def link_solids(robot: Robot) -> list[Solid]:
    """The links' collision shapes. With collisions ignored they may be unreadable: then none."""
    with suppress(PlannerError):
        return checked_pairs(robot).solids
    return []


def arm_nodes(robot: Robot, bodies: Array, size: float) -> tuple[dict[str, RigidNode], list[str]]:
    """The layer "robot" for the bodies' poses [frame, body, 4, 4], and notes on what it lacks.

    A link is drawn by its visuals, or else by its collision shapes. A body with neither is a bar.
    """
    parts: dict[int, list[Part]] = defaultdict(list)
    drawn, faults = set(), {}
    for visual in robot.description.visuals:
        frame = robot.model.frames[robot.frame_id(visual.link)]
        pose = (frame.placement * visual.shape.placement).homogeneous
        try:
            parts[frame.parentJoint] += [skin.placed(pose) for skin in _skins(robot, visual)]
            drawn.add(visual.link)
        except PlannerError as error:
            faults[visual.link] = error
    for solid in link_solids(robot):
        if solid.link not in drawn or solid.link in faults:
            parts[solid.body].append(_placed(solid, _STEEL))
    for body, start, end in bars(robot, {body for body in parts if parts[body]}):
        parts[body] += [rod(start, end, 0.02 * size, _STEEL), ball(start, 0.03 * size, _JOINT)]
    notes = [
        f"the visuals of {', '.join(map(repr, faults))} cannot be drawn, so collision shapes or "
        f"bars stand in for them: {error}"
        for error in list(faults.values())[:1]
    ]
    return _nodes("robot", parts, bodies), notes


def collision_nodes(robot: Robot, bodies: Array) -> dict[str, RigidNode]:
    """The layer "shapes": the links as the planner checks them."""
    parts: dict[int, list[Part]] = defaultdict(list)
    for solid in link_solids(robot):
        parts[solid.body].append(_placed(solid, _CHECKED))
    return _nodes("shapes", parts, bodies)


def _nodes(layer: str, parts: dict[int, list[Part]], bodies: Array) -> dict[str, RigidNode]:
    return {
        f"/{layer}/{body}": RigidNode(own, bodies[:, body] if body else np.eye(4)[None])
        for body, own in parts.items()
    }


def _placed(solid: Solid, colour: Colour) -> Skin:
    return solid_skin(solid, colour).placed(solid.placement.homogeneous)


def _skins(robot: Robot, visual: Visual) -> list[Skin]:
    shape, colour = visual.shape, visual.colour or _STEEL
    if shape.kind in PRIMITIVES:
        return [primitive(shape.kind, shape.size, colour)]
    if shape.kind != "mesh":
        raise PlannerError(f"<{shape.kind}> is no shape of a URDF.")
    return mesh_skins(locate_mesh(shape.uri, robot.description.folder), shape.size, colour)
