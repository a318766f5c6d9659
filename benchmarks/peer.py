"""plan() beside other planners, on the same requests and the same core.

    python benchmarks/peer.py REQUESTS.jsonl --peer "NAME=COMMAND" [--plans FOLDER] [--plot FILE]

A peer's command is run with a requests file and a plans file appended, and writes a plan with its
`solve_time` for each request. Requests are grouped by `notes.group`. Each request is timed by every
planner in turn, so that a change in the machine's load falls on all alike. That is done for some
rounds, of which each planner's median counts.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from riem_planner import plan
from riem_planner.request.files import FILE_KEYS, RequestSplitter

OURS = "riem_planner"
REPEATS = 5


def ours(splitter, request):
    robot, keywords = splitter.split(request)
    plans = [plan(robot, **keywords) for _ in range(REPEATS)]
    return {"id": request["id"], **median([one.to_dict() for one in plans])}


def median(plans):
    return sorted(plans, key=lambda one: one.get("solve_time", np.inf))[len(plans) // 2]


def theirs(command, request, folder):
    files = {k: str(folder / v) for k, v in request.items() if k in FILE_KEYS and "://" not in v}
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "request.jsonl"), Path(scratch, "plan.jsonl")
        asked.write_text(json.dumps(request | files))
        subprocess.run([*shlex.split(command), asked, answered], check=True, stdout=sys.stderr)
        return json.loads(answered.read_text())


def mean(values):
    """Geometric, over the requests that were solved."""
    return np.exp(np.nanmean(np.log(values), axis=0))


def print_table(names, groups):
    header = [
        "Group",
        *(f"{name}, ms" for name in names),
        *(f"{name} ÷ ours" for name in names[1:]),
    ]
    print(f"| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")
    for group, rows in (*groups.items(), ("all", np.concatenate([*groups.values()]))):
        times, ratios = mean(rows), mean(np.divide(rows, np.array(rows)[:, :1]))[1:]
        print(f"| {group} | " + " | ".join(f"{cell:.1f}" for cell in (*times, *ratios)) + " |")


def draw(names, groups, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(names):
        points = [(row[index], y) for y, rows in enumerate(groups.values()) for row in rows]
        axes.scatter(*np.transpose(points), label=name, alpha=0.75, marker="oDs^"[index % 4])
    axes.set(xscale="log", xlabel="solve time, ms", yticks=range(len(groups)))
    axes.set_yticklabels(groups)
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("requests", type=Path)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--plans", type=Path, help="a folder for every planner's plans")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peers, folder = dict(peer.split("=", 1) for peer in arguments.peer), arguments.requests.parent
    names, splitter, groups, plans = [OURS, *peers], RequestSplitter(folder), defaultdict(list), []
    for request in tqdm(list(map(json.loads, arguments.requests.read_text().splitlines()))):
        rounds = [
            [
                ours(splitter, request),
                *(theirs(c, request, folder.resolve()) for c in peers.values()),
            ]
            for _ in range(arguments.rounds)
        ]
        plans.append([median(own) for own in zip(*rounds, strict=True)])
        times = [1e3 * one.get("solve_time", np.nan) for one in plans[-1]]
        groups[request.get("notes", {}).get("group", "other")].append(times)
    print_table(names, groups)
    for name, own in zip(names, zip(*plans, strict=True), strict=True):
        if unsolved := [one["id"] for one in own if one["status"] != "ok"]:
            print(f"\n{name} did not solve {', '.join(unsolved)}.")
        if arguments.plans:
            arguments.plans.mkdir(parents=True, exist_ok=True)
            lines = "".join(json.dumps(one) + "\n" for one in own)
            (arguments.plans / f"{name}.jsonl").write_text(lines)
    if arguments.plot:
        draw(names, groups, arguments.plot)


if __name__ == "__main__":
    main()
