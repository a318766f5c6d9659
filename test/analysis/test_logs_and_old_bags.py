"""CSV logs, ROS 1 bags, and joint states that are no measurements."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from mcap.writer import Writer
from numpy.testing import assert_allclose
from recordings import JOINTS, Recorder, command, performed, quintics, write_ros1
from refusals import refused, warned
from robots import two_link

from riem_planner import Robot
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.study import analyze
from riem_planner.analysis.motions.summary import verdict

ARM = two_link()
ROBOT = Robot.from_urdf(ARM)
MOVE = quintics([[0, 0.1], [1.2, 1.1]], 2.0, 0.75)
T = np.arange(0, 3.5, 0.02)
Q, V, _ = MOVE.state(T)
U = ROBOT.inverse_dynamics(*MOVE.state(T))


def studied(bag, urdf=ARM, most=0):
    with open_recording(bag, urdf) as recording:
        return analyze(recording, "acceleration", most=most)


def assert_the_move(study, effort=True, within=0.01):
    (motion,) = study.result["motions"]
    assert motion["duration"] == pytest.approx(2, abs=within)
    assert_allclose(motion["end_position"], [1.2, 1.1], atol=within)
    assert 3 - motion["velocity_margin"][0] == pytest.approx(1.125, rel=0.01)
    if effort:
        assert max(motion["rms_model_error"]) < 0.01


def log(folder, header, *columns, delimiter=","):
    rows = (delimiter.join(map(str, row)) for row in zip(*columns, strict=True))
    (folder / "log.csv").write_text("\n".join([header, *rows]) + "\n")
    return folder / "log.csv"


NANOSECONDS = 1_700_000_000 * 10**9 + (T * 1e9).round().astype(int)
DATES = [(datetime(2024, 5, 17, 23, 59, 58) + timedelta(seconds=t)).isoformat(" ") for t in T]
LOGS = {
    "time,shoulder,elbow,effort shoulder,effort elbow": [T, *Q.T, *U.T],
    "Time [ms],elbow_pos [deg],shoulder_pos [deg],elbow_torque [N·m],shoulder_torque [Nm]": [
        1e3 * T,
        *np.degrees(Q.T[::-1]),
        *U.T[::-1],
    ],
    "__time,/joint_states/header/stamp,/joint_states/shoulder/position,/joint_states/elbow/position,"
    "/joint_states/shoulder/effort,/joint_states/elbow/effort": [3 * T, T + 1.7e9, *Q.T, *U.T],
    "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.name0,field.name1,"
    "field.position0,field.position1,field.effort0,field.effort1": [
        *(NANOSECONDS + 10**6 * (np.arange(len(T)) % 7), range(len(T)), NANOSECONDS),
        *([word] * len(T) for word in ("", "elbow", "shoulder")),
        *Q.T[::-1],
        *U.T[::-1],
    ],
    "time,pos_meas1,pos_meas2,vel_meas1,vel_meas2,tau_meas1,tau_meas2": [T, *Q.T, *V.T, *U.T],
    "timestamp,q0,q1,tau0,tau1": [DATES, *Q.T, *U.T],
    "header.stamp.sec,header.stamp.nanosec,shoulder,elbow,shoulder_torque_Nm,elbow_torque_kNm": [
        *np.divmod(NANOSECONDS, 10**9),
        *Q.T,
        *(U * [1, 1e-3]).T,
    ],
    "elapsed_time_ms,q1_deg,q2_deg,tau1_Nm,tau2_Nm": [1e3 * T, *np.degrees(Q.T), *U.T],
}


@pytest.mark.parametrize("header", LOGS)
def test_a_log_as_programs_write_it(tmp_path, header):
    assert_the_move(studied(log(tmp_path, header, *LOGS[header])))


def test_a_controllers_log_with_targets_and_currents(tmp_path):
    header = " ".join(f"{k}_{i}" for k in ("target_q", "actual_q", "actual_current") for i in "01")
    file = log(tmp_path, f"timestamp {header}", T, *Q.T + 0.002, *Q.T, *U.T, delimiter=" ")
    study = studied(file)
    assert_allclose(study.result["motions"][0]["rms_tracking_error"], 0.002, rtol=1e-3)
    assert [joint["status"] for joint in study.result["effort"]] == ["not torque"] * 2
    assert warned(study.result["warnings"], "actual_q_0 as shoulder")


def test_empty_cells_are_gaps(tmp_path):
    elbow = [("", "nan")[i % 2] if i % 9 == 0 else q for i, q in enumerate(Q[:, 1])]
    file = log(tmp_path, "t,shoulder,elbow,tau_elbow", T, Q[:, 0], elbow, ["NaN"] * len(T))
    assert_the_move(studied(file), effort=False, within=0.05)


def test_a_last_row_that_was_cut_off_is_left_out(tmp_path):
    file = log(tmp_path, "t,shoulder,elbow", T, *Q.T)
    file.write_text(file.read_text() + "3.5,1.")
    assert_the_move(study := studied(file), effort=False)
    assert warned(study.result["warnings"], "line 177", "cut off")


def test_a_log_that_could_be_misread_is_refused(tmp_path):
    for header, columns, words in [
        ("time,shoulder,elbow", [T, *np.degrees(Q.T)], ["far outside", "shoulder [deg]"]),
        ("time,shoulder,elbow", [1e3 * T, *Q.T], ["20 s apart", "time [ms]"]),
        ("time,shoulder,elbow", [T[::-1], *Q.T], ["oldest row first"]),
        ("time,shoulder,elbow", [T, Q[:, 0], [*Q[1:, 1], "x"]], ["line 176", "'x'"]),
        ("time,shoulder,pos shoulder", [T, *Q.T], ["mean the same"]),
        ("time,q1,q2,q3", [T, *Q.T, T], ["3 numbered joints", "--joints"]),
        ("a,b,c", [T, *Q.T], ["position shoulder"]),
        ("time,shoulder,elbow", [25 * T, *Q.T], ["0.5 s apart", "time [ms]"]),
        ("time,shoulder [deg],elbow", [T, *Q.T], ["state no unit", "elbow [deg]"]),
        ("time,shoulder,elbow,target elbow", [T, *Q.T, 57 * Q[:, 1]], ["target elbow [deg]"]),
        ("time,shoulder,elbow_enc", [T, *Q.T], ["elbow_enc", "position elbow"]),
        ("time,q1,q2,tau0,tau1", [T, *Q.T, *U.T], ["counted from 1", "tau0"]),
    ]:
        with refused("log.csv", *words):
            studied(log(tmp_path, header, *columns))
    with refused("--urdf"):
        studied(tmp_path / "log.csv", None)


def test_degrees_on_a_joint_without_stops_and_joints_counted_from_0(tmp_path):
    endless = two_link(shoulder={"kind": "continuous"}, elbow={"kind": "continuous"})
    with refused("shoulder [deg] or shoulder [rad]"):
        studied(log(tmp_path, "t,shoulder,elbow", T, *np.degrees(Q.T)), endless)
    spun = studied(log(tmp_path, "t,shoulder [rad],elbow", T, Q[:, 0] + 20, Q[:, 1]), endless)
    assert len(spun.result["motions"]) == 1
    counted = ARM.replace('"shoulder"', '"joint_1"').replace('"elbow"', '"joint_2"')
    with refused("joint_0", "no position for joint_2"):
        studied(log(tmp_path, "t,joint_0,joint_1", T, *Q.T), counted)


def test_no_column_that_may_be_an_effort_is_passed_over_in_silence(tmp_path):
    file = log(tmp_path, "t,shoulder,elbow,shoulder_trq,elbow_current_mA", T, *Q.T, *U.T)
    result = studied(file).result
    assert [joint["status"] for joint in result["effort"]] == ["not measured", "not torque"]
    assert warned(result["warnings"], "shoulder_trq", "effort shoulder")


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros1_bag_gives_what_a_rosbag2_does(tmp_path, compression):
    recorder = performed(ROBOT, MOVE, rate=50).describe(ARM)
    for t, q in zip(T, Q, strict=True):
        recorder.controller_state(t, q + 0.002, q)
    old = studied(write_ros1(recorder, tmp_path / "old.bag", compression), None).result
    new = studied(recorder.write(tmp_path / "new"), None).result
    assert old | {"bag": ""} == new | {"bag": ""}
    assert old["topics"]["reference"] == "/arm/controller_state"


def test_a_split_ros1_bag_that_was_cut_off_gives_its_intact_samples(tmp_path):
    write_ros1(Recorder().states(T[:50], Q[:50]), tmp_path / "run_9.bag")
    whole = write_ros1(Recorder().states(T[50:], Q[50:]), tmp_path / "run_10.bag.active")
    whole.write_bytes(whole.read_bytes().partition(Q[100].tobytes())[0])
    with open_recording(tmp_path, ARM) as recording:
        assert recording.samples == 100
        assert warned(recording.warnings, "truncated")


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
def test_a_type_whose_name_has_no_msg_in_it(tmp_path, encoding):
    recorder = performed(ROBOT, MOVE, rate=50)
    with (tmp_path / "short.mcap").open("wb") as stream:
        (writer := Writer(stream)).start()
        schema = writer.register_schema("sensor_msgs/JointState", "ros2msg", b"")
        channel = writer.register_channel("/joint_states", encoding, schema)
        for _, kind, time, data in recorder.messages:
            content = bytes(recorder.store.cdr_to_ros1(data, kind)) if encoding == "ros1" else data
            writer.add_message(channel, time, content, time)
        writer.finish()
    assert_the_move(studied(tmp_path / "short.mcap"))


def test_identify_takes_a_log_and_checks_on_a_ros1_bag(tmp_path, capsys):
    (urdf := tmp_path / "arm.urdf").write_text(ARM)
    true = Robot.from_urdf(two_link(shoulder={"extra": '<dynamics damping="0.4"/>'}))
    file = log(tmp_path, next(iter(LOGS)), T, *Q.T, *true.inverse_dynamics(*MOVE.state(T)).T)
    check = write_ros1(performed(true, quintics([[1, 0], [0, 1]], 1.5, 0.2)), tmp_path / "a.bag")
    flags = "--urdf", urdf, "--check", check, "--fit", "friction", "--json"
    result = json.loads(command(capsys, "identify", file, *flags)[1])
    assert result["rms_error_after"][0] < result["rms_error_before"][0] / 20


@pytest.mark.parametrize(
    ("posture", "names", "rate", "delay"),
    [
        ([0, 0], JOINTS, 10, 0.007),
        ([0, 0.1], JOINTS, 10, 0.007),  # where the arm itself rests at first
        ([0.5, 0.5, 0], (*JOINTS, "finger"), 10, 0.0),  # with the very stamps of the driver
        ([0, 0], JOINTS, 200, 0.001),
    ],
)
def test_a_second_publisher_is_left_out(tmp_path, posture, names, rate, delay):
    recorder, times = performed(ROBOT, MOVE, rate=50), np.arange(delay, 3.4, 1 / rate)
    recorder.states(times, [posture] * len(times), names=names)
    study = studied(recorder.write(tmp_path / "bag"))
    assert_the_move(study, within=0.06)
    assert warned(study.result["warnings"], "mixes two sources")


def test_two_sources_that_both_move_give_no_headline(tmp_path, capsys):
    recorder = performed(ROBOT, MOVE, rate=50).states(T[::5] + 0.007, -Q[::5]).describe(ARM)
    study = studied(bag := recorder.write(tmp_path / "bag"), most=1)
    assert verdict(study) == ("the joint states mix two sources, so nothing can be said", [])
    assert "two sources" in command(capsys, "identify", bag)[2]


def test_held_samples_are_left_out(tmp_path):
    study = studied(
        Recorder().states(T, Q[np.arange(len(T)) // 10 * 10]).write(tmp_path / "a"), most=1
    )
    assert_the_move(study, effort=False, within=0.05)
    assert warned(study.result["warnings"], "only every 0.2 s")
    assert verdict(study)[0] == "1 motion, not compared with an optimum"  # from ten samples

    t = np.arange(0, 3.5, 0.002)
    q, v, a = MOVE.state(t[np.arange(len(t)) // 4 * 4])
    fast = Recorder().states(t, q, v, ROBOT.inverse_dynamics(q, v, a))
    study, clean = (
        studied(one.write(tmp_path / name), most=1)
        for name, one in (("b", fast), ("c", performed(ROBOT, MOVE)))
    )
    assert_the_move(study)
    gaps = [one.result["motions"][0]["cost_gap"] for one in (study, clean)]
    assert gaps[0] == pytest.approx(gaps[1], abs=0.01)


@pytest.mark.parametrize("case", ["coarse encoder", "flicker", "steps", "wrapped flicker"])
def test_real_arms_are_not_taken_for_mixed_or_held(tmp_path, case):
    t, random = np.arange(0, 7, 0.004), np.random.default_rng(0)
    flicker = random.integers(2, size=(len(t), 2))
    q = {
        "coarse encoder": (MOVE.at(t) / 1.5e-3 + 0.2 * flicker).round() * 1.5e-3,
        "flicker": 1.5e-3 * flicker,
        "steps": np.outer(t.astype(int) % 2, [1, 0.5]),
        "wrapped flicker": np.where(flicker, 3.1415, -3.1415),
    }[case]
    with open_recording(Recorder().states(t, q).write(tmp_path / "bag"), ARM) as recording:
        assert [len(times) for times, _ in recording.positions(0, 9)] == [len(t)] * 2
        assert not recording.states.mixed
