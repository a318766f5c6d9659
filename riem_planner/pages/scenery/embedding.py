"""A drawing inside a page, with viser's whole client, so that it needs no server and no network."""

from typing import Any

from riem_planner.pages.scenery.drawing import Drawing
from riem_planner.pages.scenery.stage import ViserStage, open_server, pose_rows

SHORTEST_PLAY = 1.5
"""Seconds. A quicker motion is slowed down to this."""
_NO_NOTICE = "<style>#webgl-software-rendering { display: none }</style>"
"""Without a graphics card, viser would cover a quarter of the picture to say so."""


def embedded(drawing: Drawing) -> dict[str, Any]:
    """What player.html needs: viser's document of the first frame, and how the nodes then move."""
    nodes = {name: node for name, node in drawing.nodes.items() if not name.startswith("/shapes/")}
    with open_server() as server:  # only a server can write a scene down
        stage = ViserStage(server)
        stage.set_up(drawing)
        stage.show(nodes)
        stage.set_frame(0)
        document = server.get_scene_serializer().as_html() + _NO_NOTICE
    times = drawing.times
    animation = {
        "times": times.round(5).tolist(),
        "rate": (len(times) - 1) / max(float(times[-1]), SHORTEST_PLAY),
        "poses": {
            name: pose_rows(node.poses).round(5).tolist()
            for name, node in nodes.items()
            if len(node.poses) > 1
        },
        "shown": {name: node.shown.tolist() for name, node in nodes.items() if len(node.shown) > 1},
    }
    return {"document": document, "animation": animation}
