"""Requests as JSON: those of `benchmarks/cases`, and how any is planned and timed."""

import json
import os
import time
from collections import defaultdict
from pathlib import Path

from riem_planner import plan
from riem_planner.request.files import RequestSplitter

FOLDER = Path(__file__).parent.resolve() / "cases"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "riem_planner", "benchmarks")
"""For what the benchmarks build of other planners."""
_SPLITTER = RequestSplitter(FOLDER)


def read_cases(name):
    """The requests of cases/NAME.jsonl, with absolute paths for their files."""
    cases = list(map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines()))
    for case in cases:
        for key in ("urdf", "srdf", "limits"):
            if key in case and "://" not in case[key]:
                case[key] = str(FOLDER / case[key])
    return cases


def by_group(cases):
    """The cases by their `notes.group`, in the order in which the groups first appear."""
    groups = defaultdict(list)
    for case in cases:
        groups[case["notes"]["group"]].append(case)
    return groups


def split(case):
    """The robot of a request, which is loaded once, and the other arguments of `plan`."""
    return _SPLITTER.split(case)


def timed_plan(case, **changes):
    """A request's trajectory, and the CPU seconds of the whole of `plan`."""
    robot, keywords = split(case)
    began = time.process_time()
    trajectory = plan(robot, **keywords | changes)
    return trajectory, time.process_time() - began
