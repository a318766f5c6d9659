"""Writes every table of the manual: ./run python benchmarks/all_tables.py [NAME ...] -o tables.md

It runs the benchmarks one after the other, and takes some hours. Names choose some of them.
The file says on which commit and machine they ran. Exits with 1 if any benchmark fails.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
COMMANDS = {
    "release": "beside_release.py",
    "stages": "stages.py",
    "fatrop": "beside_fatrop.py",
    "toppra": "beside_toppra.py",
    "optimality": "optimality.py",
    "reliability": "reliability.py 3000 40000",
    "job-reliability": "reliability.py 3000 30000 --jobs",
    "passive": "passive.py",
    "laws": "laws.py",
    "seeds": "seeds.py 130 300",
    "costs": "costs.py",
    "grasps": "grasps.py 2",
    "clouds": "clouds.py --problems 6",
    "masses": "estimated_masses.py",
    "scaling": "scaling.py",
    "steps": "steps.py",
    "start-up": "start_up.py",
    "batch": "batch.py",
    "stops": "stops.py",
    "idle": "idle.py",
    "soak": "soak.py",
    "bags": "bags.py 1 15",
    "payloads": "payloads.py",
    "excitation": "excitation.py",
    "mechanisms": "mechanisms.py",
}
AMONG_OBSTACLES = ("release", "stages", "toppra")


def conditions():
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty"], cwd=FOLDER)
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"Commit {commit.decode().strip()}, on {os.cpu_count()} cores of {processor}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(COMMANDS)}")
    parser.add_argument("-o", "--output", type=Path, default=Path("tables.md"))
    parser.add_argument("--motion-bench-maker", help="your copy, in place of generated scenes")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(COMMANDS):
        parser.error(f"there is no benchmark {min(unknown)!r}. Choose from {', '.join(COMMANDS)}")
    failed = []
    with arguments.output.open("w", encoding="utf-8") as tables:
        print(f"# Benchmarks\n\n{conditions()}", file=tables)
        for name in arguments.names or COMMANDS:
            script, *options = COMMANDS[name].split()
            if name in AMONG_OBSTACLES and arguments.motion_bench_maker:
                options += ["--motion-bench-maker", arguments.motion_bench_maker]
            shown = shlex.join([f"benchmarks/{script}", *options])
            print(shown, file=sys.stderr)
            print(f"\n## {name}\n\n`python {shown}`\n", file=tables, flush=True)
            if subprocess.call([sys.executable, FOLDER / script, *options], stdout=tables):
                print("**This benchmark failed.**", file=tables)
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
