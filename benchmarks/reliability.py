"""How many random feasible requests are solved in time, and whether any plan is unsafe.

    python benchmarks/reliability.py [COUNT] [FIRST_SEED] [--jobs]

Times are CPU seconds of `plan()`. A failure is printed with its seed for `random_requests.draw`,
or with `--jobs` for `random_jobs.draw_job`. Exits with 1 if a plan is unsafe.
"""

import argparse
import sys
import time
from collections import defaultdict
from typing import NamedTuple

import job_checker
import numpy as np
from plan_checker import faults
from random_jobs import Job, draw_job
from random_requests import draw
from tqdm import tqdm

from riem_planner import PlannerError, plan

TIME_ALLOWED = 5.0
"""CPU seconds. A plan that takes longer counts as not solved."""


class Outcome(NamedTuple):
    seconds: float
    failure: str | None
    """Why there was no plan in time."""
    faults: list
    """What the checker found wrong with the plan."""
    rough: bool = False
    """Whether the plan came with a warning that it may be well above the optimum."""


class _OutOfTimeError(Exception):
    """Ends a plan by its CPU time, which unlike `time_budget` does not depend on the load."""


def attempt(case):
    """Plan one case, and check the plan."""
    robot, began = case.robot, time.process_time()

    def stop_if_late(_):
        if time.process_time() - began > TIME_ALLOWED:
            raise _OutOfTimeError

    try:
        trajectory = plan(robot, **case.request, progress=stop_if_late)
    except PlannerError as error:
        return Outcome(time.process_time() - began, f"{error.status}: {error}", [])
    except _OutOfTimeError:
        return Outcome(time.process_time() - began, "too slow", [])
    seconds = time.process_time() - began
    failure = "too slow" if seconds > TIME_ALLOWED else None
    rough = any(warning.startswith("the plan is safe, but") for warning in trajectory.warnings)
    made = trajectory.to_dict()
    found = (
        job_checker.faults(case, made) if isinstance(case, Job) else faults(case, made["points"])
    )
    return Outcome(seconds, failure, found, rough)


def load(case):
    """Do what is done once for a robot: compile the kernels, and cover its meshes."""
    start = case.request["start"]
    far_away = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]}
    plan(case.robot, start, start, scene=[far_away | {"pose": {"position": [9, 9, 9]}}])


def print_table(title, groups):
    print(f"\n| {title} | Requests | Solved in {TIME_ALLOWED:g} s | Unsafe ", end="")
    print("| Not optimal | Median s | p99 s |")
    print("| --- " * 7 + "|")
    for name, outcomes in groups.items():
        solved = sum(outcome.failure is None for outcome in outcomes)
        unsafe = sum(bool(outcome.faults) for outcome in outcomes)
        median, slow = np.percentile([outcome.seconds for outcome in outcomes], [50, 99])
        share = f"{solved} ({solved / len(outcomes):.2%})"
        rough = sum(outcome.rough for outcome in outcomes)
        cells = name, len(outcomes), share, unsafe, rough, f"{median:.3f}", f"{slow:.2f}"
        print("| " + " | ".join(map(str, cells)) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("count", type=int, nargs="?", default=3000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--jobs", action="store_true", help="add steps, paths and things to keep")
    arguments = parser.parse_args()
    by_arm, by_feature, outcomes, loaded = defaultdict(list), defaultdict(list), [], set()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    for seed in tqdm(seeds, mininterval=5, disable=None):
        case = draw_job(seed) if arguments.jobs else draw(seed)
        if id(case.robot) not in loaded:
            load(case)
            loaded.add(id(case.robot))
        outcome = attempt(case)
        if outcome.failure or outcome.faults:
            what = f"UNSAFE: {outcome.faults}" if outcome.faults else outcome.failure
            tqdm.write(f"seed {seed} ({', '.join([case.arm, *case.features])}): {what}", sys.stderr)
        outcomes.append(outcome)
        by_arm[f"{case.arm} ({len(case.joints)})"].append(outcome)
        for feature in case.features:
            by_feature[feature].append(outcome)
    print_table("Feature", dict(sorted(by_feature.items())))
    print_table("Arm (joints)", dict(sorted(by_arm.items())) | {"All": outcomes})
    planning = sum(outcome.seconds for outcome in outcomes)
    print(f"\nCPU seconds: {planning:.0f} for planning, {time.process_time():.0f} in all.")
    return int(any(outcome.faults for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
