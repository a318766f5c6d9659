"""How long `riem-planner plan` takes from the shell: python benchmarks/start_up.py [ROW ...]

Times are the CPU time of the whole command on one core, beside the release's. Warm ones are the
least of five, after a run that fills the caches of kernels and of Python's bytecode. The row
`empty` has an empty cache of kernels and an obstacle, so it compiles all that a plan needs.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile

from arms import ARMS
from beside_release import RELEASE, SOURCE, checked_out
from case_files import CACHE
from results import print_table

ROUNDS = 5
_PENDULUM = {"urdf": str(SOURCE / "urdf" / "double_pendulum.urdf")}
_UR5 = {"urdf": ARMS["ur5"].urdf, "start": [0, -1.9, 1.2, -1, -1.5, 0], "goal": [1, -1, 1, 0, 1, 1]}
_BALL = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.05]}]}
_BLOCKED = _UR5 | {"scene": [_BALL | {"pose": {"position": [0.33, 0.39, 0.57]}}]}
ROWS = {
    "pendulum": ("The double pendulum", _PENDULUM | {"start": [0, 0], "goal": [0.6, 0.3]}),
    "meshes": ("A UR5, with its meshes", _UR5),
    "obstacle": ("That with a ball in its way", _BLOCKED),
    "empty": ("That with an empty cache", _BLOCKED),
}


def seconds(tree, request, **variables):
    """One run. It keeps bytecode whatever the shell says, as an installed package has it."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began, command = spent(), [sys.executable, "-m", "riem_planner.cli", "plan", "-"]
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    variables = os.environ | bytecode | {"PYTHONPATH": str(tree)} | variables
    given = json.dumps(request).encode()
    done = subprocess.run(command, input=given, cwd=tree, env=variables, capture_output=True)
    if done.returncode:
        sys.exit(f"the plan failed in {tree}: {done.stderr.decode()}")
    return spent() - began


def row(name, trees):
    title, request = ROWS[name]
    if name == "empty":
        with tempfile.TemporaryDirectory() as empty:
            ours, theirs = (seconds(tree, request, NUMBA_CACHE_DIR=empty) for tree in trees)
    else:
        rounds = [[seconds(tree, request) for tree in trees] for _ in range(1 + ROUNDS)]
        ours, theirs = map(min, zip(*rounds[1:], strict=True))
    return title, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}")
    names = parser.parse_args().rows or ROWS
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}. Choose from {', '.join(ROWS)}")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    trees = SOURCE, checked_out(RELEASE)
    header = "From the shell", "CPU time, s", "The release's", "Ratio"
    print_table(header, (row(name, trees) for name in names))


if __name__ == "__main__":
    main()
