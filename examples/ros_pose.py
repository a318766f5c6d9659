"""Plan and execute: move the simulated arm's tool to a pose, pointing down."""

from riem_planner.ros.client import Client

pose = {"frame": "tool", "position": [0.5, 0.1, 0.2], "orientation": [0, 1, 0, 0]}
with Client() as planner:
    print(planner.move(pose).result().status)
