"""How a job's time and memory grow with its steps, and with its path's points.

    python benchmarks/steps.py

A cycle is 12 steps: the bundled arm carries a carton from a conveyor to a pallet, and back again.
The paths are one wave, given by ever more points, and a zigzag, in which each point is a corner.
Each size is planned in a process of its own, after a small job that loads everything.
"""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from riem_planner import Robot, plan
from riem_planner.request.files import RequestSplitter, read_request

EXAMPLE = Path(__file__).parents[1] / "examples" / "palletising.yaml"
ABOVE_THE_TABLE = [0, 0.3, 1.4, 0, 1.44, 0]


def cycles(robot: Robot, example: dict, steps: int) -> dict:
    to_conveyor, pick, lift, to_pallet, place = example["steps"][:5]
    there = [to_conveyor, pick, lift, to_pallet, place, lift]
    back = [pick, lift, to_conveyor, place, lift, {"goal": example["start"]}]
    return example | {"steps": ((there + back) * steps)[:steps]}


def wave(robot: Robot, example: dict, points: int) -> dict:
    along = np.linspace(0, 1, points + 2)
    return _line_through(robot, 0.04 * np.sin(2 * np.pi * along), 0.2 * along)


def zigzag(robot: Robot, example: dict, points: int) -> dict:
    """Forth and back over the same stretch, so that more corners make a longer path."""
    index = np.arange(points + 2)
    return _line_through(robot, 0.04 * (index % 2), 0.04 * abs((index + 6) % 12 - 6))


def _line_through(robot: Robot, x: np.ndarray, y: np.ndarray) -> dict:
    places = robot.frame_pose(np.array(ABOVE_THE_TABLE), "tool").translation + np.c_[x, y, 0 * x]
    return {
        "start": ABOVE_THE_TABLE,
        "goal": {"frame": "tool", "position": places[-1]},
        "path": {"type": "line", "through": places[1:-1].tolist(), "tolerance": {"position": 1e-3}},
        "cost": "time",
    }


def measure(make: Callable[[Robot, dict, int], dict], size: int) -> tuple[float, float]:
    """CPU seconds, and megabytes added to the peak."""
    robot, example = RequestSplitter(EXAMPLE.parent).split(read_request(EXAMPLE))
    plan(robot, **cycles(robot, example, 3))
    request = make(robot, example, size)
    memory, began = _peak_memory(), time.process_time()
    plan(robot, **request)
    return time.process_time() - began, _peak_memory() - memory


def _peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    for make, unit, least in ((cycles, "steps", 12), (wave, "points", 500), (zigzag, "points", 12)):
        for size in (least, 10 * least):
            with ProcessPoolExecutor(1) as process:
                seconds, memory = process.submit(measure, make, size).result()
            row = f"{make.__name__:7}{size:5} {unit:7}{seconds:6.2f} s of CPU {memory:5.0f} MB more"
            print(row, flush=True)
