"""Showing drawings with viser."""

import io
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.pages.scenery.drawing import (
    Caption,
    Colour,
    Drawing,
    Part,
    RigidNode,
    Skin,
    Triad,
    pointing,
)
from riem_planner.pages.scenery.framing import FIELD_OF_VIEW, extent

LOOPBACK = "127.0.0.1"
_BACKDROP = np.linspace([[218, 226, 236]], [[248, 249, 251]], 64).astype(np.uint8)
"""From the top down. A white arm would be lost on white."""


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Viser would open a tunnel through a public host, for any browser that asks."""


@contextmanager
def open_server(host: str = LOOPBACK, port: int = 0) -> Iterator[viser.ViserServer]:
    """Run viser's server on this port or the next that is free; on any, for port 0."""
    try:  # viser would wait for ever if it could not listen
        family, *_, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address[:2], family=family).close()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise PlannerError(f"the 3D view cannot listen on {host!r}: {reason}.") from None
    with redirect_stdout(io.StringIO()):  # it greets on standard output, where results go
        server = _PrivateServer(host, port, verbose=False)
    try:
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def pose_rows(poses: Array) -> Array:
    """[pose, 7]: x, y, z and the quaternion w, x, y, z of poses [pose, 4, 4], as viser has them."""
    turns = np.roll(Rotation.from_matrix(poses[:, :3, :3]).as_quat(), 1, axis=1)
    return np.hstack([poses[:, :3, 3], turns])


class ViserStage:
    """A viser scene that shows one drawing after another, and sends only what has changed.

    Args:
        on_click: is given the `grip` of a node that is clicked.
    """

    def __init__(
        self, server: viser.ViserServer, on_click: Callable[[str], None] | None = None
    ) -> None:
        self._server, self._scene, self._on_click = server, server.scene, on_click
        self._nodes: dict[str, RigidNode] = {}
        self._handles: dict[str, viser.FrameHandle] = {}
        self._tracks: dict[str, Array] = {}

    def set_up(self, drawing: Drawing) -> None:
        """Place the camera, the lights and a grid under the lowest thing in a drawing."""
        camera, distance, up = self._server.initial_camera, drawing.distance, drawing.up
        self._scene.set_up_direction(up)
        camera.position, camera.look_at, camera.up = drawing.eye, drawing.centre, up
        camera.fov, camera.near = FIELD_OF_VIEW, distance / 200
        self._light(drawing)
        self._scene.set_background_image(_BACKDROP, format="png")
        lowest = min((extent(node) @ up).min(initial=np.inf) for node in drawing.nodes.values())
        below = drawing.centre + (lowest - drawing.centre @ up - 2e-4 * distance) * up
        cell = 10 ** round(np.log10(distance / 20))
        floor = pose_rows(pointing(below, up)[None])[0]
        self._scene.add_grid(
            "/floor",
            width=(side := 10 * cell * np.ceil(0.4 * distance / cell)),
            height=side,
            cell_size=cell,
            cell_color=(205, 211, 219),
            section_size=5 * cell,
            section_color=(180, 188, 198),
            fade_distance=2.2 * distance,
            shadow_opacity=0.16,
            position=floor[:3],
            wxyz=floor[3:],
        )

    def _light(self, drawing: Drawing) -> None:
        """Plain lights keep colours true, and cost far less than viser's own on a slow machine."""
        self._scene.configure_environment_map(None)
        self._scene.configure_default_lights(False)
        up, toward = drawing.up, (drawing.eye - drawing.centre) / drawing.distance
        side = np.cross(up, toward)
        self._scene.add_light_ambient("/lights/all", intensity=1.15)
        for name, place, intensity in (
            ("key", 1.3 * up + 0.6 * toward - 0.6 * side, 1.9),
            ("fill", 0.2 * toward + side, 0.55),
            ("back", 0.3 * up - toward, 0.5),
        ):
            self._scene.add_light_directional(
                f"/lights/{name}",
                intensity=intensity,
                position=tuple(place),
                cast_shadow=name == "key",
            )

    def show(self, nodes: dict[str, RigidNode]) -> None:
        """Replace the nodes. `set_frame` then puts them in their places."""
        for name, old in list(self._nodes.items()):
            if name not in nodes or not _same(old, nodes[name]):
                self._handles.pop(name).remove()
                del self._nodes[name], self._tracks[name]
        for name, node in nodes.items():
            self._tracks[name], self._nodes[name] = pose_rows(node.poses), node
            if name not in self._handles:
                self.layer(name.split("/")[1])
                self._handles[name] = self._scene.add_frame(name, show_axes=False)
                for index, part in enumerate(node.parts):
                    self._add(f"{name}/{index}", part, node.grip)

    def set_frame(self, frame: int) -> None:
        """Put every node where it is in this frame of the animation."""
        for name, node in self._nodes.items():
            handle, track = self._handles[name], self._tracks[name]
            handle.position, handle.wxyz = np.split(track[min(frame, len(track) - 1)], [3])
            handle.visible = bool(node.shown[min(frame, len(node.shown) - 1)])

    def layer(self, name: str) -> viser.FrameHandle:
        """The parent of all nodes whose paths begin with this word."""
        if name not in self._handles:
            self._handles[name] = self._scene.add_frame(f"/{name}", show_axes=False)
        return self._handles[name]

    def _add(self, name: str, part: Part, grip: str) -> None:
        if isinstance(part, Skin):
            opacity = part.colour[3] if part.colour[3] < 1 else None
            mesh = self._scene.add_mesh_simple(
                name,
                part.vertices,
                part.faces,
                color=_bytes(part.colour),
                opacity=opacity,
                side="double",
                cast_shadow=opacity is None,
                receive_shadow=False,
            )
            if grip and (on_click := self._on_click):
                mesh.on_click(lambda _: on_click(grip))
        elif isinstance(part, Caption):
            anchor: Any = "top-center" if part.below else "bottom-center"
            self._scene.add_label(
                name, part.text, position=part.at, anchor=anchor, font_screen_scale=0.85
            )
        elif isinstance(part, Triad):
            position, wxyz = np.split(pose_rows(part.pose[None])[0], [3])
            sizes: Any = {"axes_length": part.length, "axes_radius": part.length / 30}
            self._scene.add_frame(name, position=position, wxyz=wxyz, **sizes)
        else:
            colour = _bytes(part.colour)
            self._scene.add_line_segments(
                name, part.segments, colour, thickness=part.width, thickness_units="screen"
            )


def _bytes(colour: Colour) -> tuple[int, int, int]:
    red, green, blue = (round(255 * value) for value in colour[:3])
    return red, green, blue


def _same(first: RigidNode, second: RigidNode) -> bool:
    """Whether two nodes look the same, wherever they are."""
    if first.grip != second.grip or [*map(type, first.parts)] != [*map(type, second.parts)]:
        return False
    return first.parts is second.parts or all(
        np.array_equal(np.asarray(ours), np.asarray(theirs))
        for one, other in zip(first.parts, second.parts, strict=True)
        for ours, theirs in zip(one, other, strict=True)
    )
