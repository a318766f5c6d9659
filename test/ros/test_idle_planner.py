"""A planner that has no goal: what its diagnostics say, and what wakes it."""

import rclpy
from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray
from mock_rig import NAMES, WITH_GRIPPER, mock_rig
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from riem_planner.ros.planner_node import PlannerNode


def test_the_diagnostics_speak_of_the_controllers_joints_before_any_goal(tmp_path):
    """On hardware, where the finger's missing acceleration limit would forbid every motion."""
    settings = {
        "planner": {"use_sim_time": False},
        "arm": {"simulated": False},
        "urdf": WITH_GRIPPER,
    }
    with mock_rig(tmp_path, **settings, probe=False) as rig:
        said = rig.listen(DiagnosticArray, "/diagnostics")
        rig.nodes.wait(lambda: said and said[-1].status[0].message == "ready", "'ready'", 30)


def test_frequent_topics_do_not_wake_an_idle_planner_and_are_not_missed(tmp_path, monkeypatch):
    (tmp_path / "arm.urdf").write_text(WITH_GRIPPER)
    given = ["-p", f"urdf:={tmp_path / 'arm.urdf'}", "-p", "use_sim_time:=true"]
    rclpy.init(args=["--ros-args", "-r", "__ns:=/idle", "-r", "/clock:=/idle/clock", *given])
    try:
        planner, executor = PlannerNode(), SingleThreadedExecutor()
        executor.add_node(planner)
        robot = rclpy.create_node("robot")
        states = robot.create_publisher(JointState, "joint_states", 10)
        clock = robot.create_publisher(Clock, "/clock", 10)
        kind, topic = JointTrajectoryControllerState, "tracking_controller/controller_state"
        reports = robot.create_publisher(kind, topic, 10)
        assert all(p.get_subscription_count() for p in (states, clock, reports))
        woken = []
        states.publish(JointState(name=["finger"], position=[0.125]))
        for step in range(1, 600):
            states.publish(JointState(name=NAMES, position=[1e-3 * step, 0.0]))
            reports.publish(kind())
            clock.publish(Clock(clock=rclpy.time.Time(seconds=step).to_msg()))
            try:
                handler, entity, _ = executor.wait_for_ready_callbacks(timeout_sec=0.001)
            except TimeoutException:
                continue
            woken.append(entity)
            handler()
        assert not [entity.topic_name for entity in woken if isinstance(entity, Subscription)]
        assert planner._live.measured() == {"shoulder": 0.599, "elbow": 0.0, "finger": 0.125}
        assert planner._live.now() == 599

        waits, wait_set = [], rclpy_implementation.WaitSet
        monkeypatch.setattr(
            rclpy_implementation, "WaitSet", lambda *a: waits.append(a) or wait_set(*a)
        )
        clock.publish(Clock())  # a message that lies unread must not keep ending the wait
        for _ in range(5):
            executor.spin_once(timeout_sec=1.0)
        assert len(waits) < 30
        planner.destroy_node()
        robot.destroy_node()
    finally:
        rclpy.shutdown()
