"""Add an obstacle, which every plan of the simulated arm then avoids, and remove it again."""

from riem_planner.ros.client import Client

post = {
    "id": "post",
    "primitives": [{"type": "cylinder", "dimensions": [0.4, 0.04]}],  # height, radius
    "pose": {"position": [0.42, -0.3, 0.2]},
}
pose = {"frame": "tool", "position": [0.1, -0.5, 0.2], "orientation": [0, 1, 0, 0]}
with Client() as planner:
    planner.change_scene(scene=[post])
    print(planner.move(pose, clearance=0.02).result().status)
    planner.change_scene(remove=["post"])
