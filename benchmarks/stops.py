"""Stops beside the hardest ones on their paths: python benchmarks/stops.py [CANCELS]

Each row cancels random plans at random times, 120 times unless told otherwise. The hardest stop
knows no limit on jerk or torque rate, so in rows that have one it is only a lower bound.
Exits with 1 if a stop is faulty.
"""

import sys
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from arms import ARMS, arm
from hardest_stop import Stop, faults, hardest_stop, measure

from riem_planner import PlannerError, Robot, plan
from riem_planner.control.reference import Reference
from riem_planner.control.stopping import stopped

CANCELS_PER_PLAN = 6
INSTANT = 1e-3
"""Where the hardest stop takes fewer seconds than this, the delay is given instead of ratios."""
WORTHWHILE = 0.99
"""A stop exists if the hardest one takes at most this part of the time that the plan has left."""


def limited(name, **limits):
    """One of ARMS, with the same limit for every joint or a list of them."""
    joints = arm(name).joint_names
    entries = {joint: {} for joint in joints}
    for kind, values in limits.items():
        for joint, value in zip(joints, np.broadcast_to(values, len(joints)), strict=True):
            entries[joint] |= {f"has_{kind}_limits": True, f"max_{kind}": float(value)}
    return Robot.from_urdf(ARMS[name][0], joints=joints, limits={"joint_limits": entries})


def ur5():
    return limited("ur5", acceleration=5.0)


def loaded_ur5():
    """With 5 kg, and only its torques to limit its acceleration."""
    return arm("ur5").with_payload({"frame": "tool0", "mass": 5.0, "com": [0, 0, 0.05]})


def weak_ur5():
    """With friction, and a shoulder too weak to hold the arm stretched out."""
    robot = limited("ur5", effort=[30, 48, 25, 6, 6, 6])
    friction = np.array([2.0, 2.0, 1.5, 0.5, 0.5, 0.5])
    return replace(robot, friction=friction, damping=friction / 2)


def panda():
    """With jerk limits of 500 times its acceleration limits a second, and 1,000 N·m/s."""
    acceleration = np.array([15, 7.5, 10, 12.5, 15, 20, 20])
    return limited("panda", acceleration=acceleration, jerk=500 * acceleration, effort_rate=1000)


def gentle_panda():
    return limited("panda", acceleration=5.0, jerk=50.0, effort_rate=200)


KINDS = {
    "default": lambda draw: {},
    "`time`": lambda draw: {"cost": "time"},
    "`acceleration`": lambda draw: {"cost": "acceleration"},
    "`torque`": lambda draw: {"cost": "torque"},
    "via points": lambda draw: {"via": [draw(), draw()]},
    "`time`, via points": lambda draw: {"via": [draw()], "cost": "time"},
    "scaled to 10%": lambda draw: {"velocity_scaling": 0.1, "acceleration_scaling": 0.1},
}
OTHERS = {
    "UR5 with 5 kg, torque limits only": loaded_ur5,
    "Weak UR5 with friction": weak_ur5,
    "Panda, 3,750 to 10,000 rad/s³": panda,
    "Panda, 50 rad/s³": gentle_panda,
}


def as_sent(trajectory):
    """A plan's points at whole nanoseconds, ending exactly at rest."""
    times = np.unique(np.floor(trajectory.times * 1e9 + 1e-3)) / 1e9
    q, v, a, _ = trajectory.sample(np.minimum(times, trajectory.duration))
    v[-1] = 0.0
    return Reference(times, q, v, a)


def random_plan(robot, kind, random):
    lower, upper = np.clip([robot.limits.lower, robot.limits.upper], -np.pi, np.pi)

    def draw():
        return random.uniform(lower, upper)

    for _ in range(100):
        try:
            return as_sent(plan(robot, draw(), draw(), ignore="collisions", **KINDS[kind](draw)))
        except PlannerError:  # such as an end that the arm cannot hold
            continue
    raise RuntimeError(f"no plan of the kind {kind}")


def cancels(robot, kinds, count, seed=0):
    """References with a time of cancel. Of each plan's, one is in its first 3%, one in its last."""
    random = np.random.default_rng(seed)
    for index in range(count // CANCELS_PER_PLAN):
        reference = random_plan(robot, kinds[index % len(kinds)], random)
        parts = [*random.uniform([0, 0.97], [0.03, 1]), *random.random(CANCELS_PER_PLAN - 2)]
        yield from ((reference, part * reference.end) for part in parts)


class Outcome(NamedTuple):
    """One cancel. `ours` is the rest of the plan if no stop is found; `hardest` if none exists."""

    exists: bool
    found: bool
    ours: Stop
    hardest: Stop
    points: int
    seconds: float
    faults: list

    @property
    def ratios(self):
        return np.divide(self.ours, self.hardest)


def outcome(robot, reference, begin):
    began = time.process_time()
    stop = stopped(robot, reference, begin)
    seconds, found = time.process_time() - began, stop is not reference
    hardest = hardest_stop(robot, reference, begin) or measure(reference, begin)
    exists = hardest.time <= WORTHWHILE * (reference.end - begin)
    wrong = faults(robot, reference, stop, begin) if found else []
    points = len(np.setdiff1d(stop.times, reference.times))
    return Outcome(exists, found, measure(stop, begin), hardest, points, seconds, wrong)


def report(name, robot, kinds, count):
    """Print a row, and tell whether any stop is faulty."""
    results = [outcome(robot, *cancel) for cancel in cancels(robot, kinds, count)]
    possible = [result for result in results if result.exists]
    longer = [result for result in results if result.hardest.time >= INSTANT]
    instant = [result for result in results if result.hardest.time < INSTANT]
    delay = max((result.ours.time - result.hardest.time for result in instant), default=0.0)
    columns = (
        (".3f", [result.ratios[0] for result in longer]),
        (".3f", [result.ratios[1] for result in longer]),
        (".0f", [result.points for result in results if result.found]),
        (".1f", [1e3 * result.seconds for result in results]),
    )
    cells = [name, f"{sum(result.found for result in possible)} of {len(possible)}"]
    cells += [f"{np.median(values):{form}}, {max(values):{form}}" for form, values in columns]
    cells.append(f"{len(instant)}, {1e3 * delay:.2f} ms" if instant else "0")
    cells.append(str(sum(bool(result.faults) for result in results)))
    print(f"| {' | '.join(cells)} |", flush=True)
    return any(result.faults for result in results)


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 120
    print(f"{count} cancels a row. Pairs are the median and the worst.\n")
    ratios, instant = "Time ÷ hardest | Distance ÷ hardest", "Under 1 ms, and worst delay"
    print(f"| Plans | Found | {ratios} | Points | CPU, ms | {instant} | Faulty |")
    print("| --- " * 8 + "|")
    stopped(ur5(), *next(cancels(ur5(), ["default"], CANCELS_PER_PLAN)))  # loads the kernels
    faulty = [report(f"UR5 at 5 rad/s², {kind}", ur5(), [kind], count) for kind in KINDS]
    faulty += [report(name, robot(), list(KINDS), count) for name, robot in OTHERS.items()]
    return int(any(faulty))


if __name__ == "__main__":
    sys.exit(main())
