"""Plan a motion, look at it, and only then execute it.

Its goal suits only the simulated arm of `ros2 launch riem_planner gazebo.launch.xml`, and so do
those of the other examples. On a real arm, begin with ros_first_motion.py.
"""

from riem_planner.ros.client import Client

with Client() as planner:
    plan = planner.plan(planner.joint_positions() | {"waist": 0.5, "shoulder": 0.3, "elbow": 1.2})
    print(f"{len(plan.trajectory.points)} points, cost {plan.cost:.3g}")
    planner.execute(plan).result()
