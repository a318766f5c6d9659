"""How fast, and in how much memory, `riem-planner analyze` reads long bags of a 7-joint arm.

    python benchmarks/bags.py [MINUTES ...]

Each bag has a Panda's noisy joint states at 500 Hz, and a trajectory for each of its motions: 2.5 s
of quintic, then 0.5 s of rest. The whole command is timed, with its JSON, CSV and page.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RATE, MOVE, CYCLE = 500, 2.5, 3
URDF = "package://example-robot-data/robots/panda_description/urdf/panda.urdf"
JOINTS = [f"panda_joint{number}" for number in range(1, 8)]


def messages(minutes):
    import numpy as np

    from riem_planner import Robot
    from riem_planner.analysis.bags.decoding import JOINT_STATE, TRAJECTORY, standard_types
    from riem_planner.control.reference import Reference

    robot, random, store = (
        Robot.from_urdf(URDF, joints=JOINTS),
        np.random.default_rng(0),
        standard_types(),
    )
    header, stamp, span, point = (
        store.types[name.replace("/", "/msg/")]
        for name in (
            "std_msgs/Header",
            "builtin_interfaces/Time",
            "builtin_interfaces/Duration",
            "trajectory_msgs/JointTrajectoryPoint",
        )
    )

    def message(topic, kind, time, *fields):
        now = 1_700_000_000 * 10**9 + round(time * 1e9)
        whole = store.types[kind](header(stamp(*divmod(now, 10**9)), ""), JOINTS, *fields)
        return topic, kind, now, store.serialize_cdr(whole, kind)

    pose = middle = (robot.limits.lower + robot.limits.upper) / 2
    t, still = np.arange(CYCLE * RATE) / RATE, np.zeros(7)
    for start in range(0, round(60 * minutes), CYCLE):
        ends = np.array([pose, pose := middle + random.uniform(-0.8, 0.8, 7)])
        points = [
            point(q, still, still, still[:0], span(*divmod(round(at * 1e9), 10**9)))
            for q, at in zip(ends, (0, MOVE), strict=True)
        ]
        yield message("/arm/joint_trajectory", TRAJECTORY, start, points)
        q, v, a = Reference(np.array([0, MOVE]), ends, 0 * ends, 0 * ends).state(t)
        effort = robot.inverse_dynamics(q, v, a) + random.normal(0, 0.05, q.shape)
        for row in zip(start + t, q + random.normal(0, 1e-5, q.shape), v, effort, strict=True):
            yield message("/joint_states", JOINT_STATE, *row)


def analyze(folder, minutes):
    """Wall and CPU seconds, peak megabytes, and the result. A child inherits its parent's peak."""
    bag = folder / "bag"
    subprocess.run([sys.executable, __file__, "--write", bag, str(minutes)], check=True)
    command = [sys.executable, "-m", "riem_planner.cli", "analyze", bag, "--urdf", URDF, "--json"]
    command += ["-o", folder / "report.html", "--csv", folder / "motions.csv"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        result = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    wall = time.perf_counter() - began
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, result


def main(arguments):
    if arguments[:1] == ["--write"]:
        from riem_planner.analysis.bags.writing import write_bag

        return write_bag(Path(arguments[1]), messages(float(arguments[2])))
    with tempfile.TemporaryDirectory() as folder:
        analyze(Path(folder), 0.05)  # compiles the planner, if need be
    print("| Minutes | Samples | Motions | Replanned | Wall (s) | CPU (s) | × real time | MB |")
    print("| --- " * 8 + "|")
    for minutes in map(float, arguments or (15, 30, 60)):
        with tempfile.TemporaryDirectory() as folder:
            wall, cpu, memory, result = analyze(Path(folder), minutes)
        replanned = sum(motion["cost_gap"] is not None for motion in result["motions"])
        print(
            f"| {minutes:g} | {result['samples']:,} | {len(result['motions'])} | {replanned} | "
            f"{wall:.1f} | {cpu:.1f} | {result['duration'] / wall:.0f} | {memory:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
