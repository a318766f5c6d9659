"""The best of 100 grasps at once, beside planning each: python benchmarks/grasps.py [TRIALS]

A part lies on a table, near the edge of the arm's reach. The grasps point at it from all sides, so
some are out of reach and some are in the table. Times are CPU time.
"""

import sys
import time

import numpy as np
from arms import ARMS, arm
from scipy.spatial.transform import Rotation

from riem_planner import PlannerError, plan

GRASPS, STAND_OFF = 100, 0.14
STARTS = {"ur5": [0, -1.9, 1.7, -1.4, -1.57, 0], "panda": [0, -0.785, 0, -2.356, 0, 1.571, 0.785]}
TABLE = {
    "id": "table",
    "primitives": [{"type": "box", "dimensions": [1.0, 2.0, 0.04]}],
    "primitive_poses": [{"position": [0.75, 0, -0.04]}],
}


def grasps(name, random):
    bearing, distance = random.uniform(-1.0, 1.0), random.uniform(0.55, 0.75)
    part = np.array([distance * np.cos(bearing), distance * np.sin(bearing), 0.1])
    return [
        {
            "frame": ARMS[name].tool,
            "position": part - STAND_OFF * turn.apply([0, 0, 1]),
            "orientation": turn.as_quat(),
        }
        for turn in Rotation.random(GRASPS, random)
    ]


def timed(name, goal, cost):
    """The cost and the seconds of one plan, or None if there is none."""
    began = time.process_time()
    try:
        motion = plan(arm(name, smooth=True), STARTS[name], goal, cost=cost, scene=[TABLE])
    except PlannerError:
        return None
    return motion.cost, time.process_time() - began


def main(trials):
    print("| Arm | Cost | Usable | Cost ÷ best of each | One, s | All, s | All ÷ one |")
    print("| --- " * 7 + "|")
    for name in STARTS:
        random = np.random.default_rng(0)
        for cost in ("time", None) * trials:
            goals = grasps(name, random)
            each = np.array([found for goal in goals if (found := timed(name, goal, cost))])
            (best, seconds), one = timed(name, {"any_of": goals}, cost), np.median(each[:, 1])
            print(
                f"| {name} | {cost or 'default'} | {len(each)} | {best / each[:, 0].min():.3f} "
                f"| {one:.2f} | {seconds:.2f} | {seconds / one:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
