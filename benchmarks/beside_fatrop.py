"""plan() beside CasADi and Fatrop: python benchmarks/beside_fatrop.py [--plot FILE]

It needs gcc and `pip install casadi`. The requests are the UR5's and the Panda's of
cases/effort.jsonl. The two planners take turns on one core, so that a change in the machine's
load falls on both alike. Each request counts with the median CPU time of its rounds.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from case_files import CACHE, by_group, read_cases, timed_plan
from judge import score
from peers import fatrop
from results import print_table
from tqdm import tqdm

NAMES = ("riem_planner", "CasADi + Fatrop")
ROUNDS = 15


def milliseconds(case):
    """Our time and the peer's, which is NaN if it does not reach the optimum."""
    cost, faults = score(case, timed_plan(case)[0].to_dict())
    if faults or cost > case["notes"]["reference_cost"] * (1 + fatrop.WITHIN):
        sys.exit(f"our plan for {case['id']} is not the optimum: it costs {cost}, {faults}")
    solve = fatrop.prepare(case, CACHE / "fatrop")
    rounds = [(timed_plan(case)[1], solve() if solve else np.nan) for _ in range(ROUNDS)]
    return 1e3 * np.median(rounds, axis=0)


def row(name, times):
    """Geometric means over the requests that both solve."""
    solved = times[np.isfinite(times[:, 1])]
    ours, theirs = np.exp(np.log(solved).mean(axis=0))
    counts = f"{len(solved)} of {len(times)}"
    return name, counts, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"


def draw(groups, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(NAMES):
        points = [(one[index], y) for y, times in enumerate(groups.values()) for one in times]
        axes.scatter(*np.transpose(points), label=name, alpha=0.75, marker="oD"[index])
    axes.set(xscale="log", xlabel="CPU time, ms", yticks=range(len(groups)))
    axes.set_yticklabels(groups)
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(NAMES), frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="a picture of each request's time")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cases = [case for case in read_cases("effort") if not case["id"].startswith("pendulum")]
    groups = {
        name: np.array([milliseconds(case) for case in own])
        for name, own in tqdm(by_group(cases).items(), disable=None)
    }
    rows = [row(f"`{name}`", times) for name, times in groups.items()]
    rows.append(row("All", np.concatenate([*groups.values()])))
    print_table(("Arm and cost", "The peer solves", *(f"{n}, ms" for n in NAMES), "Ratio"), rows)
    if arguments.plot:
        draw(groups, arguments.plot)


if __name__ == "__main__":
    main()
