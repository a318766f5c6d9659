"""Plans beside independent optima: python benchmarks/optimality.py [FILE ...]

Each FILE is the name of one in benchmarks/cases, whose README gives the references' sources.
The judge checks each plan and computes its cost anew. Exits with 1 if one is refused or unsafe.
"""

import argparse
import sys

import numpy as np
from case_files import by_group, read_cases, timed_plan
from judge import score
from results import print_table, span

from riem_planner import PlannerError

FILES = ("effort", "fastest", "smooth", "literature", "jobs", "passive")
STARTS = 4
"""For the cases that have a lower minimum than the one next to the quintic."""


def row(name, cases, reference, **changes):
    """One group's row, with its costs over `notes[reference]`; and whether all were safe."""
    ratios, seconds = [], []
    for case in cases:
        try:
            if not seconds:
                timed_plan(case, **changes)  # loads the kernels and the robot's shapes
            trajectory, spent = timed_plan(case, **changes)
        except PlannerError as error:
            print(f"{case['id']} is refused: {error}", file=sys.stderr)
            continue
        cost, faults = score(case, trajectory.to_dict())
        if faults:
            print(f"{case['id']} is UNSAFE: {faults}", file=sys.stderr)
            continue
        seconds.append(spent)
        if reference in case["notes"]:
            ratios.append(cost / case["notes"][reference])
    cells = name, f"{len(seconds)} of {len(cases)}", span(ratios, 4) if ratios else "No reference"
    return (*cells, f"{1e3 * np.median(seconds or np.nan):.0f}"), len(seconds) == len(cases)


def rows(cases):
    for group, own in by_group(cases).items():
        yield row(f"`{group}`", own, "reference_cost")
    if lower := [case for case in cases if "best_known_cost" in case["notes"]]:
        name = f"Those with a lower minimum, with `starts={STARTS}`"
        yield row(name, lower, "best_known_cost", starts=STARTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=FILES)
    all_safe = True
    for name in parser.parse_args().files:
        cells, safe = zip(*rows(read_cases(name)), strict=True)
        print_table((f"`{name}.jsonl`", "Safe", "Cost ÷ the reference's", "Median, ms"), cells)
        all_safe &= all(safe)
    return 0 if all_safe else 1


if __name__ == "__main__":
    sys.exit(main())
