"""How a job's time and memory grow with its steps.

    python benchmarks/steps.py [CYCLES ...]

A cycle is 12 steps: the bundled arm carries a carton from a conveyor to a pallet, and back again.
Each size is planned in a process of its own, after a small job that loads everything.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from riem_planner import plan
from riem_planner.request.files import RequestSplitter, read_request

EXAMPLE = Path(__file__).parents[1] / "examples" / "palletising.yaml"


def measure(cycles: int) -> str:
    robot, request = RequestSplitter(EXAMPLE.parent).split(read_request(EXAMPLE))
    to_conveyor, pick, lift, to_pallet, place = request["steps"][:5]
    there = [to_conveyor, pick, lift, to_pallet, place, lift]
    back = [pick, lift, to_conveyor, place, lift, {"goal": request["start"]}]
    plan(robot, **request | {"steps": there[:3]})
    memory, began = _peak_memory(), time.process_time()
    steps = (there + back) * cycles
    trajectory = plan(robot, **request | {"steps": steps})
    return (
        f"{len(steps):4} steps: {time.process_time() - began:6.2f} s of CPU, "
        f"{_peak_memory() - memory:5.0f} MB more, {trajectory.duration / cycles:.3f} s a cycle"
    )


def _peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    for cycles in map(int, sys.argv[1:] or (1, 10)):
        with ProcessPoolExecutor(1) as process:
            print(process.submit(measure, cycles).result(), flush=True)
