"""Robots with passive joints, with three real nodes and Gazebo."""

import numpy as np
import pytest
from ros_client import Result, Rig, box, rows
from swinging import PENDULUM, URDFS, heavier

from riem_planner.analysis.bags.recording import open_recording
from riem_planner.ros.demo.pendubot import swing_pendubot
from riem_planner.ros.processes import NodeProcesses

PARAMETERS = URDFS.parent / "config/gazebo.yaml"
CRANE = {"urdf": str(URDFS / "crane.urdf"), "passive": ["sway"], "use_sim_time": True}


def test_the_demos_pendubot_balances_with_links_a_twentieth_heavier(tmp_path):
    (tmp_path / "heavy.urdf").write_text(heavier(PENDULUM, 1.05))
    summary = swing_pendubot(tmp_path, {"simulator_node": {"urdf": str(tmp_path / "heavy.urdf")}})
    print(summary)
    assert summary["rms_tracking_error"] < 0.01 and summary["final_error"] < 0.01
    assert summary["measured_cost"] > 1.05 * summary["planned_cost"]
    with open_recording(tmp_path / "bag") as bag:
        (_, shoulder), (_, elbow) = bag.states.between("effort", bag.joints, 0, bag.duration)
        last = [q[-1] for _, q in bag.positions(bag.duration - 0.1, bag.duration)]
    assert not elbow.any() and summary["peak_elbow_torque"] == 0 and 4 < abs(shoulder).max() < 7
    assert last == pytest.approx([np.pi, 0], abs=1e-3)


@pytest.fixture(scope="module")
def rig():
    with NodeProcesses("test") as nodes:
        nodes.start("planner_node", PARAMETERS, CRANE)
        nodes.start("controller_node", PARAMETERS, CRANE)
        nodes.start(
            "simulator_node", PARAMETERS, CRANE | {"lockstep": True, "command_timeout": 9.0}
        )
        yield Rig(nodes, "tracking_controller")


def assert_hangs_still(rig):
    rig.simulate(0.2)
    assert abs(rig.position[1]) < 1e-3 and abs(np.array(rig.states[-1].velocity)).max() < 5e-3


def test_a_cancel_ends_at_an_equilibrium_on_the_way(rig):
    rig.under_way(handle := rig.send([8, 0], execute=True), lambda: rig.position[0] > 0.1)
    handle.cancel_goal_async()
    result = rig.finish(handle)[1]
    assert result.status == Result.CANCELLED and "equilibrium on the way" in result.message
    assert_hangs_still(rig)
    assert rig.position[0] < 7.5
    assert abs(rows(rig.sent[-1], "effort")[:-2, 1]).max() < 0.2


def test_a_new_goal_takes_over_in_mid_swing(rig):
    start = rig.position[0]
    rig.under_way(first := rig.send([-0.9, 0], execute=True), lambda: rig.position[0] < start - 0.1)
    result = rig.ask([0, 0], execute=True)
    assert result.status == Result.OK, result.message
    assert rig.finish(first)[1].status == Result.REPLACED
    assert_hangs_still(rig)
    assert rig.position[0] == pytest.approx(0, abs=1e-3)


def test_it_stops_short_of_a_new_obstacle(rig):
    goal = rig.send([8, 0], execute=True, duration=12.0)
    rig.under_way(goal, lambda: rig.position[0] > 0.1)
    rig.change(scene=[box("lorry", (7, 0, 1), (0.5, 2, 2))])
    result = rig.finish(goal)[1]
    assert result.status == Result.COLLISION and "lorry" in result.message, result.message
    assert_hangs_still(rig)
    assert rig.position[0] < 6.6
    rig.change(remove=["lorry"])


def test_a_controller_that_expects_a_motor_gets_no_trajectory(rig):
    rig.nodes.stop("controller_node")
    rig.nodes.start("controller_node", PARAMETERS, {"urdf": CRANE["urdf"]})
    rig.wait_for_control()
    rig.forget()
    result = rig.ask([1, 0], execute=True)
    assert result.status == Result.NO_CONTROLLER and "'passive'" in result.message
    assert not rig.sent
