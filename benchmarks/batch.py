"""How a batch scales: throughput on two cores over one, and memory against its length.

    python benchmarks/batch.py [--requests 5000] [--repeats 3]

Each run is the whole command, start-up included, confined to one core or to two with all its
workers. The requests are seeded default motions of the UR5 and the Panda. Needs Linux and psutil.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from arms import ARMS, arm
from witnesses import random_path

DISTINCT = 100


def write_requests(path, count):
    """The same motions over and over: a batch reuses nothing from one request for the next."""
    random, requests = np.random.default_rng(0), []
    for name in islice(cycle(["ur5", "panda"]), DISTINCT):
        limits, witness = arm(name).limits, None
        while witness is None:
            witness = random_path(random, limits.lower, limits.upper, via_count=0, moving=False)
        start, goal = witness.waypoints.tolist()
        robot = {"urdf": ARMS[name].urdf, "joints": list(arm(name).joint_names)}
        requests.append(robot | {"start": start, "goal": goal, "ignore": ["collisions"]})
    with path.open("w") as stream:
        for index, request in enumerate(islice(cycle(requests), count)):
            print(json.dumps({"id": index} | request), file=stream)


def run(requests, cores):
    """Plans per second, and the peak of all the processes' resident memory in MB."""
    plans = requests.with_suffix(".plans")
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "riem_planner.cli", "batch", requests, "-o", plans],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(0.1)
    seconds = time.perf_counter() - began
    if process.returncode:
        sys.exit(f"the batch ended with status {process.returncode}")
    with plans.open() as stream:
        return sum(1 for _ in stream) / seconds, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    counts = max(options.requests // 10, 1), options.requests
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.jsonl"), Path(folder, "long.jsonl")
        write_requests(short, counts[0])
        write_requests(long, counts[1])
        run(short, cores)  # fills the kernels' cache
        _, short_memory = run(short, cores)
        pairs = [(run(long, cores[:1]), run(long, cores)) for _ in range(options.repeats)]
    one, two = (median(pair[index][0] for pair in pairs) for index in range(2))
    ratios = sorted(both[0] / single[0] for single, both in pairs)
    long_memory = max(both[1] for _, both in pairs)
    print(f"{counts[1]} requests: {one:.1f} plans/s on one core, {two:.1f} on two")
    print(f"two cores over one: {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    print(f"peak memory: {short_memory:.0f} MB for {counts[0]}, {long_memory:.0f} for {counts[1]}")
    print(f"memory for ten times the requests: {long_memory / short_memory:.2f}")


if __name__ == "__main__":
    main()
