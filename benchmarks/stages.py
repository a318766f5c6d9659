"""Where a plan's time goes: python benchmarks/stages.py [--motion-bench-maker FILE]

The stack is sampled every millisecond while the requests of `beside_release.py` are planned. A
sample counts for the innermost stage that it is in.
"""

import argparse
import signal
import time
from collections import Counter
from pathlib import Path
from traceback import walk_stack

import furniture
from beside_release import SCENES, suites
from motion_bench_maker import read_problems
from plan_worker import answer
from results import print_table

from riem_planner import plan
from riem_planner.collision.paths import find_path
from riem_planner.collision.world import World
from riem_planner.compiler import Kernel
from riem_planner.planning.postures import find_branches
from riem_planner.request.keywords import make_task
from riem_planner.solver.clearance import Barrier, Clearance
from riem_planner.solver.interior_point import InteriorPoint
from riem_planner.solver.program import Program
from riem_planner.verification.verdict import verify

STAGES = {
    "Reading the request and the scene": [make_task, World.__init__],
    "Postures for a pose": [find_branches],
    "The route search": [find_path],
    "Setting up grids": [Program.__init__, InteriorPoint.__init__],
    "Newton's steps, but for distances": [InteriorPoint.run],
    "Distances for those steps": [Barrier.evaluate, Barrier.linearise, Barrier.__init__],
    "Proving solutions clear, and the verdict": [Clearance.keeps, verify],
    "Seeds, refinement and the rest": [plan],
}
COLUMNS = {"fixed": "Fixed time", "free": "Free space", "obstacles": "Obstacles", "poses": "Poses"}
COMPILED = "Of all that, in compiled kernels"
SECONDS, INTERVAL = 10, 1e-3
STAGE_OF = {function.__code__: name for name, own in STAGES.items() for function in own}


def in_kernel(kernel, *arguments):
    """Stands in for `Kernel.__call__`, so that a kernel shows on the stack."""
    return kernel.run(*arguments)


def shares(requests):
    """Stage → its share of the time in `plan`. The requests are repeated for some seconds."""
    seconds = Counter()

    def sample(_, frame):
        nonlocal last
        elapsed = time.process_time() - last
        stack = [caller.f_code for caller, _ in walk_stack(frame)]
        if plan.__code__ in stack:
            seconds[next(STAGE_OF[code] for code in stack if code in STAGE_OF)] += elapsed
            seconds[COMPILED] += elapsed * (in_kernel.__code__ in stack)
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)
        last = time.process_time()

    for request in {request["urdf"]: request for request in requests}.values():
        answer(request)  # the first plan also prepares the robot
    began = last = time.process_time()
    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, INTERVAL)
    while time.process_time() < began + SECONDS:
        for request in requests:
            answer(request)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    total = sum(seconds[name] for name in STAGES)
    return {name: seconds[name] / total for name in (*STAGES, COMPILED)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--motion-bench-maker", type=Path, help="in place of the Panda's scenes")
    copy = parser.parse_args().motion_bench_maker
    problems = read_problems(copy) if copy else furniture.generated(furniture.panda(), SCENES)
    known, Kernel.__call__ = suites(lambda: problems), in_kernel
    columns = [shares(known[name][1]()) for name in COLUMNS]
    rows = [(name, *(f"{one[name]:.0%}" for one in columns)) for name in columns[0]]
    print_table(("Stage", *COLUMNS.values()), rows)


if __name__ == "__main__":
    main()
