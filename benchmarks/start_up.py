"""How long `riem-planner plan` takes from the shell: python benchmarks/start_up.py

Times are the CPU time of the whole command, beside the release's. Warm ones are the least of five.
The first compilation has an empty cache of its own, and an obstacle, so it compiles every kernel
that a plan needs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile

from arms import ARMS
from beside_release import RELEASE, SOURCE, checked_out
from results import print_table

_BALL = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]}
_UR5 = {"urdf": ARMS["ur5"].urdf, "start": [0, -1.9, 1.2, -1, -1.5, 0], "goal": [1, -1, 1, 0, 1, 1]}
REQUESTS = {
    "The double pendulum": {
        "urdf": str(SOURCE / "urdf" / "double_pendulum.urdf"),
        "start": [0, 0],
        "goal": [0.6, 0.3],
    },
    "A UR5, with its meshes": _UR5,
    "That among obstacles": _UR5 | {"scene": [_BALL | {"pose": {"position": [-0.5, 0.3, 0.3]}}]},
}


def seconds(tree, request, **variables):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began, command = spent(), [sys.executable, "-m", "riem_planner.cli", "plan", "-"]
    variables = os.environ | {"PYTHONPATH": str(tree)} | variables
    given = json.dumps(request).encode()
    subprocess.run(command, input=given, cwd=tree, env=variables, check=True, capture_output=True)
    return spent() - began


def main():
    trees, rows = (SOURCE, checked_out(RELEASE)), []
    for name, request in REQUESTS.items():
        rounds = [[seconds(tree, request) for tree in trees] for _ in range(6)]
        rows.append((name, *(f"{min(own):.1f}" for own in zip(*rounds, strict=True))))
    with tempfile.TemporaryDirectory() as empty:
        first = [seconds(tree, request, NUMBA_CACHE_DIR=empty) for tree in trees]
    rows.append(("That with an empty cache", *(f"{one:.0f}" for one in first)))
    print_table(("From the shell", "CPU time, s", "The release's"), rows)


if __name__ == "__main__":
    main()
