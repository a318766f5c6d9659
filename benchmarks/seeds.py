"""What each seed earns: python benchmarks/seeds.py [COUNT] [FIRST_SEED]

It plans the requests of `random_requests.draw`, and as many for a two-link arm that is weak or has
time to swing. Each request is then planned again without the seed that won it.
"""

import argparse
import math
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from random_requests import draw
from tqdm import tqdm

from riem_planner import PlannerError, Robot, plan
from riem_planner.planning.seeds import catalogue

LISTS = (catalogue.FIRST, catalogue.RIVALS, catalogue.STARTS, catalogue.RESCUES)
SEEDS = {seed.name: seed for seeds in LISTS for seed in seeds}
PENDULUM = Path(__file__).parents[1] / "urdf" / "double_pendulum.urdf"
TIME_BUDGET = 10
DEARER = 1.01
COLUMNS = ["tried", "won", "no optimum without it", "over 1% dearer without it"]


def swing(robot, seed):
    """A request with many minima."""
    random = np.random.default_rng(seed)
    start, goal = random.uniform(-np.pi, np.pi, (2, 2))
    request = {"start": start * (seed % 2), "goal": goal, "ignore": "collisions"}
    if seed % 3 == 0:
        return robot, request | {"cost": "time"}
    duration, starts = random.uniform(1, 8), 4 if seed % 3 == 1 else 1
    return robot, request | {"cost": "covariant", "duration": duration, "starts": starts}


def outcome(robot, request):
    """The winning seed, the cost, and the CPU seconds. The cost is infinite with no optimum."""
    began = time.process_time()
    try:
        trajectory = plan(robot, **request, time_budget=TIME_BUDGET)
    except PlannerError:
        return None, math.inf, time.process_time() - began
    optimal = not any("not optimal" in warning for warning in trajectory.warnings)
    cost = trajectory.cost if optimal else math.inf
    return trajectory.certificate["seed"], cost, time.process_time() - began


@contextmanager
def noting(tried):
    """Add to a set the name of each seed that is solved from."""
    for seed in SEEDS.values():

        def solve(*given, seed=seed):
            tried.add(seed.name)
            return type(seed).solve(seed, *given)

        seed.solve = solve
    yield
    for seed in SEEDS.values():
        del seed.solve


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("count", type=int, nargs="?", default=500)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parser.parse_args()
    pendulum, counts, slower = Robot.from_urdf(PENDULUM), defaultdict(Counter), defaultdict(list)
    numbers = range(arguments.first_seed, arguments.first_seed + arguments.count)
    for number in tqdm(numbers, mininterval=5, disable=None):
        case = draw(number)
        for robot, request in ((case.robot, case.request), swing(pendulum, number)):
            with noting(tried := set()):
                winner, cost, seconds = outcome(robot, request)
            for name in tried:
                counts[name]["tried"] += 1
            if cost == math.inf:
                continue
            counts[winner]["won"] += 1
            if winner != "direct":  # every other seed builds on it
                with patch.object(SEEDS[winner], "applies", lambda _: False):
                    _, other, longer = outcome(robot, request)
                counts[winner]["no optimum without it"] += other == math.inf
                counts[winner]["over 1% dearer without it"] += DEARER * cost < other < math.inf
                slower[winner].append(longer / seconds)
    print(f"| Seed | {' | '.join(map(str.capitalize, COLUMNS))} | Median time without it |")
    print("| --- " * (len(COLUMNS) + 2) + "|")
    for name in SEEDS:
        ratio = f"{np.median(slower[name]):.1f} ×" if slower[name] else ""
        print(f"| `{name}` | {' | '.join(str(counts[name][key]) for key in COLUMNS)} | {ratio} |")


if __name__ == "__main__":
    main()
