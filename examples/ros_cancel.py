"""Cancel a motion of the simulated arm. It brakes along its path."""

from riem_planner import PlannerError
from riem_planner.ros.client import Client

with Client() as planner:
    goal = planner.move(planner.joint_positions() | {"waist": 1.0}, duration=5)
    while goal.feedback.progress < 0.1 and not goal.wait(0.05):
        pass
    goal.cancel()
    try:
        goal.result()
    except PlannerError as error:
        print(f"{error.status}: {error}")
