"""This version beside an earlier commit: python benchmarks/beside_release.py [SUITE ...]

The two take turns on each request, on one core, and CPU time counts. A quick request counts with
its least time of several, and one among obstacles is planned once. The judge checks our plans.
Exits with 1 if one is refused or unsafe. The earlier commit's refusals are named, and have no cost.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import furniture
import numpy as np
from case_files import CACHE, FOLDER, read_cases
from judge import Cell, score
from motion_bench_maker import read_problems
from results import print_table
from tqdm import tqdm

SOURCE = Path(__file__).resolve().parents[1]
RELEASE = "ff5cbc2"
REPEATS = 8
SCENES = 100
HEADER = (
    "Requests",
    "Solved",
    "Median, ms",
    "Ratio",
    "95%, ms",
    "Ratio",
    "Cost ratio: median, worst",
)


def free_moves(warm):
    """Default motions between random postures, with self-collision on."""
    random, requests = np.random.default_rng(0), []
    for arm in (furniture.panda(), furniture.ur5()):
        cell, postures = Cell(arm), []
        lower, upper = np.maximum(cell.lower, -np.pi) + 0.2, np.minimum(cell.upper, np.pi) - 0.2
        while len(postures) < 24:
            if not cell.collides([q := random.uniform(lower, upper)], 0.015):
                postures.append(q)
        for start, goal in zip(postures[::2], postures[1::2], strict=True):
            earlier = (goal + random.uniform(-0.01, 0.01, len(goal))).tolist()
            ends = {"id": f"free-{len(requests)}", "start": start.tolist(), "goal": goal.tolist()}
            requests.append(arm | ends | {"notes": {"earlier_goal": earlier} if warm else {}})
    return requests


def suites(panda_problems):
    """Each suite's name, its title, and a function that makes its requests."""
    fastest = {"cost": "time", "limits": str(FOLDER / "robots" / "panda_rated_limits.yaml")}
    fixed = read_cases("effort")
    pendulum = [case for case in fixed if case["id"].startswith("pendulum")]
    return {
        "pendulum": ("A double pendulum in a fixed time", lambda: pendulum),
        "fixed": ("UR5 and Panda in a fixed time", lambda: [c for c in fixed if c not in pendulum]),
        "fastest": ("UR5 and Panda in minimum time", lambda: read_cases("fastest")),
        "smooth": ("Panda in minimum time, with jerk limits", lambda: read_cases("smooth")),
        "free": ("Default motions with self-collision", lambda: free_moves(warm=False)),
        "warm": (
            "Warm replans of those, the goal moved by 0.01 rad",
            lambda: free_moves(warm=True),
        ),
        "obstacles": ("Panda among obstacles, default motion", panda_problems),
        "poses": (
            "The same to the hand's pose, in minimum time",
            lambda: [furniture.with_pose_goal(one) | fastest for one in panda_problems()],
        ),
        "gripper": (
            "UR5 with a mesh gripper among obstacles",
            lambda: furniture.generated(furniture.ur5(), SCENES),
        ),
    }


def checked_out(commit):
    """A folder with the package as of a commit. It is kept, and so are its compiled kernels."""
    name = subprocess.check_output(["git", "rev-parse", commit], cwd=SOURCE, text=True).strip()
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", name, "riem_planner"], cwd=SOURCE)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return folder


def start_worker(tree):
    command = [sys.executable, Path(__file__).with_name("plan_worker.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(tree)}, text=True, **pipes)


def ask(worker, request):
    print(json.dumps(request), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def row(title, requests, workers):
    """A suite's cells, and whether all of it was solved."""
    times, costs, solved, loaded = [], [], 0, set()
    for request in tqdm(requests, title, disable=None):
        rounds = 1 if "scene" in request else REPEATS
        rounds += request["urdf"] not in loaded  # the first plan also prepares the robot's shapes
        loaded.add(request["urdf"])
        answers = [[ask(worker, request) for worker in workers] for _ in range(rounds)]
        times.append(np.min([[one["seconds"] for one in pair] for pair in answers], axis=0))
        ours, theirs = answers[-1]
        costs.append(ours["cost"] / theirs["cost"])
        faults = score(request, ours)[1] if "points" in ours else ["refused"]
        solved += not faults
        if faults:
            tqdm.write(f"{request['id']}: {faults}", sys.stderr)
        if "points" not in theirs:
            tqdm.write(f"{request['id']}: the earlier commit refuses it", sys.stderr)
    cells = [title, f"{solved} of {len(requests)}"]
    for ours, theirs in 1e3 * np.percentile(times, [50, 95], axis=0):
        cells += [f"{ours:.1f} / {theirs:.1f}", f"{ours / theirs:.2f}"]
    cells.append(f"{np.nanmedian(costs):.3f}, {np.nanmax(costs):.3f}")
    return cells, solved == len(requests)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(suites(None))}")
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--motion-bench-maker", type=Path, help="in place of the Panda's scenes")
    parser.add_argument("--every", type=int, default=1, help="take every nth request")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    copy = arguments.motion_bench_maker

    @cache
    def problems():
        return read_problems(copy) if copy else furniture.generated(furniture.panda(), SCENES)

    known = suites(problems)
    with ExitStack() as stack:
        trees = SOURCE, checked_out(arguments.commit)
        workers = [stack.enter_context(start_worker(tree)) for tree in trees]
        chosen = [known[name] for name in arguments.suites or known]
        rows = [row(title, make()[:: arguments.every], workers) for title, make in chosen]
    print_table(HEADER, (cells for cells, _ in rows))
    return 0 if all(solved for _, solved in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
