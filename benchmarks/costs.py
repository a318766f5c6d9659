"""The invariant costs beside `torque`, on the same moves: python benchmarks/costs.py

Each arm makes random moves from rest to rest, in 1.5 times the default motion's duration.
"""

import numpy as np
from arms import ARMS, arm

from riem_planner import PlannerError, plan

COSTS = ("acceleration", "covariant", "torque")
MOVES = 20


def measures(robot, start, goal, duration, cost):
    trajectory = plan(robot, start, goal, duration=duration, cost=cost, ignore="collisions")
    q, v, _, u = trajectory.sample(np.linspace(0, duration, 500))
    travel = abs(np.diff(q, axis=0)).sum() / abs(q[-1] - q[0]).sum()
    squares = (u**2).sum(axis=1).mean() * duration
    return abs(u * v).sum(axis=1).max(), travel, squares, trajectory.certificate["iterations"]


def main():
    print("| Arm | Cost | Peak power, W | Travel ÷ direct | ∫Σu² dt | Iterations |")
    print("| --- " * 6 + "|")
    for name in ARMS:
        robot, random, rows = arm(name), np.random.default_rng(0), []
        lower, upper = np.clip([robot.limits.lower, robot.limits.upper], -np.pi, 2 * np.pi)
        while len(rows) < MOVES:
            start = random.uniform(lower, upper)
            goal = random.uniform(np.maximum(lower, start - 1.5), np.minimum(upper, start + 1.5))
            try:
                duration = 1.5 * plan(robot, start, goal, ignore="collisions").duration
            except PlannerError:  # an end that the arm cannot hold
                continue
            rows.append([measures(robot, start, goal, duration, cost) for cost in COSTS])
        for cost, (power, travel, squares, steps) in zip(COSTS, np.median(rows, 0), strict=True):
            print(
                f"| {name} | `{cost}` | {power:.0f} | {travel:.2f} | {squares:.0f} | {steps:.0f} |"
            )


if __name__ == "__main__":
    main()
