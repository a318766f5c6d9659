"""The arrows and arcs by which a goal or an obstacle is dragged."""

from collections.abc import Callable

import numpy as np
import pinocchio as pin
import viser

from riem_planner.arrays import Array
from riem_planner.pages.scenery.drawing import hex_colour
from riem_planner.pages.scenery.skins import solid_skin
from riem_planner.pages.viewer.draggables import Draggable


class Gizmo:
    """Holds one thing at a time. An obstacle's ghost follows it at once, ahead of the planner.

    Args:
        size: of the arrows, in metres.
        on_drag: is given how far what it holds has moved since `hold`, as a motion of the whole
            space, and "start", "update" or "end". It is called in viser's thread.
    """

    def __init__(
        self, scene: viser.SceneApi, size: float, on_drag: Callable[[pin.SE3, str], None]
    ) -> None:
        self._scene, self._origin = scene, np.zeros(3)
        self._arrows = scene.add_transform_controls("/gizmo", size, depth_test=False, visible=False)
        self._ghost: viser.FrameHandle | None = None

        @self._arrows.on_update
        async def _(event: viser.TransformControlsEvent) -> None:  # async keeps them in order
            on_drag(self._motion(), event.phase)

    def hold(self, thing: Draggable | None) -> None:
        """Go to where something is, along the root frame's axes; or hide."""
        if self._ghost is not None:
            self._ghost.remove()
        self._arrows.visible, self._ghost = thing is not None, None
        if thing is not None:
            self._origin = self._arrows.position = thing.origin
            self._arrows.wxyz, self._arrows.disable_rotations = (1, 0, 0, 0), not thing.turns

    def show_ghost(self, thing: Draggable) -> None:
        """Draw what it holds as a ghost, until the next `hold`."""
        if self._ghost is None:
            self._ghost = self._scene.add_frame("/gizmo/ghost", False, position=-self._origin)
            for index, solid in enumerate(thing.solids):
                skin = solid_skin(solid, hex_colour("#ffffff")).placed(solid.placement.homogeneous)
                name = f"/gizmo/ghost/{index}"
                self._scene.add_mesh_simple(
                    name, skin.vertices, skin.faces, opacity=0.35, side="double", cast_shadow=False
                )

    def put(self, position: Array) -> pin.SE3:
        """Shift it as a drag would, and give the motion since `hold`."""
        self._arrows.position = position
        return self._motion()

    def _motion(self) -> pin.SE3:
        rotation = pin.Quaternion(*map(float, self._arrows.wxyz)).normalized().matrix()
        return pin.SE3(rotation, np.array(self._arrows.position, float) - rotation @ self._origin)
