"""The processor time of a planner that has no goal, beside a robot that reports at 500 Hz.

    ./run python benchmarks/idle.py [--rate 500] [--seconds 20] [--simulated]

It publishes a 6-joint arm's joint states and controller states, and with --simulated the clock as
well. It prints the share of one core that all the planner's threads use, and fails above 10%.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from riem_planner.ros.loopback import confine

MOST = 0.10
JOINTS = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_pitch", "wrist_roll"]
POSITIONS, STILL = [0.0, 0.1, 1.4, 0.0, 1.5, 0.0], [0.0] * 6


def processor_time(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle(rate, seconds, simulated):
    from control_msgs.action import FollowJointTrajectory
    from control_msgs.msg import JointTrajectoryControllerState
    from diagnostic_msgs.msg import DiagnosticArray
    from rclpy.action import ActionServer
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import JointState
    from trajectory_msgs.msg import JointTrajectoryPoint

    from riem_planner.ros.demo.pick_and_place import LIMITS, URDF
    from riem_planner.ros.processes import NodeProcesses

    state = JointState(name=JOINTS, position=POSITIONS, velocity=STILL, effort=STILL)
    report = JointTrajectoryControllerState(joint_names=JOINTS)
    point = JointTrajectoryPoint(positions=POSITIONS, velocities=STILL, accelerations=STILL)
    report.reference = report.feedback = report.error = report.output = point
    said = []
    with NodeProcesses("tracking_controller") as nodes:
        node = nodes.node
        parameters = {"urdf": URDF, "limits": LIMITS, "use_sim_time": simulated}
        nodes.start("planner_node", parameters=parameters)
        server = ActionServer(node, FollowJointTrajectory, "~/follow_joint_trajectory", print)
        node.create_subscription(DiagnosticArray, "/diagnostics", said.append, 100)
        states = node.create_publisher(JointState, "joint_states", 10)
        reports = node.create_publisher(type(report), "~/controller_state", 10)
        clock = node.create_publisher(Clock, "/clock", 10)

        def publish():
            state.header.stamp = report.header.stamp = node.get_clock().now().to_msg()
            if simulated:
                clock.publish(Clock(clock=state.header.stamp))
            states.publish(state)
            reports.publish(report)

        timer = node.create_timer(1 / rate, publish)
        nodes.wait(lambda: said and said[-1].status[0].message == "ready", "the planner", 600)
        timer.cancel()
        pid, count = nodes.pid("planner_node"), round(rate * seconds)
        began, used = time.monotonic(), processor_time(pid)
        for step in range(count):
            time.sleep(max(began + step / rate - time.monotonic(), 0.0))
            publish()
        elapsed, used = time.monotonic() - began, processor_time(pid) - used
        if status := nodes.stop("planner_node"):  # a dead planner would be idle too
            sys.exit(f"the planner ended with status {status}")
        server.destroy()
    return {"rate_hz": round(count / elapsed), "share_of_a_core": round(used / elapsed, 3)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rate", type=float, default=500.0)
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--simulated", action="store_true")
    arguments = parser.parse_args()
    confine()
    figures = idle(arguments.rate, arguments.seconds, arguments.simulated)
    print(json.dumps(figures))
    sys.exit(figures["share_of_a_core"] >= MOST)
