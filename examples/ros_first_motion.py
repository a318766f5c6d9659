"""A first motion on any arm: one joint, by its name, a little way from where it stands, slowly.

python ros_first_motion.py [JOINT]      # the last planned joint, unless one is named
"""

import sys

from riem_planner.ros.client import Client

STEP, SECONDS = 0.05, 3.0  # in rad, or in m for a joint that slides

with Client() as planner:
    goal = planner.joint_positions()
    joint = sys.argv[1] if len(sys.argv) > 1 else list(goal)[-1]
    if joint not in goal:
        sys.exit(f"there is no joint {joint!r}. The planned ones are {', '.join(goal)}.")
    goal[joint] += STEP
    plan = planner.plan(goal, duration=SECONDS, cost="acceleration")  # nothing moves
    if input(f"Move {joint} by {STEP:+g} in {SECONDS:g} s? Type yes: ") == "yes":
        print(planner.execute(plan).result().status)
