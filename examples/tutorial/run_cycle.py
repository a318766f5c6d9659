"""Runs cycle.yaml on the arm that the planner node controls."""

from pathlib import Path

import yaml

from riem_planner.ros.client import Client

job = yaml.safe_load(Path("cycle.yaml").read_text())
job["scene"] = yaml.safe_load(Path(job["scene"]).read_text())
del job["urdf"], job["limits"], job["start"]  # the node has the robot, and measures the start


def gripper(place, pick):
    """Switch your vacuum here, and return once it holds or has let go."""
    print(f"suction on, for the {pick}" if pick else f"suction off, the {place} is down")


with Client() as planner:
    result = planner.run_job(gripper=gripper, **job)
    print(f"{result.status}: {result.steps_done} steps")
