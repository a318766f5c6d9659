"""A part for the gantry to pick, and a look at the steps of a plan."""

from pathlib import Path

import numpy as np
from curve_check import executed
from scenes import box

ARM = Path(__file__).parents[2] / "urdf" / "arm.urdf.xacro"
HAND = "z_carriage"
PART = box("part", (0.45, -0.05, -0.16), (0.55, 0.05, -0.06))
"""It is 1 cm below the gantry's ball when that is at ABOVE."""
ABOVE = [0.5, 0, 0]
PICK = {"link_name": HAND, "object": {"id": "part"}, "mass": 4}


def ends(trajectory):
    return [step["end_time"] for step in trajectory.to_dict()["steps"]]


def during(trajectory, step, order=0):
    first, last = [0, *ends(trajectory)][step - 1 : step + 1]
    return executed(trajectory)(np.linspace(first, last, 400), order)


def gap(points, low, high):
    return np.linalg.norm(points - points.clip(low, high), axis=1).min()
