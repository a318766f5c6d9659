"""Bags as users bring them."""

import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recordings import EPOCH, JOINTS, Recorder
from refusals import refused, warned
from robots import joint, link, two_link

from riem_planner import PlannerError
from riem_planner.analysis.bags.recording import open_recording

TIMES = np.arange(300) / 100
RAMP = np.outer(TIMES, [0.3, -0.2])
ARM = two_link()


def ramp(rows=slice(None), **keywords):
    return Recorder().states(TIMES[rows], RAMP[rows], **keywords)


def read(bag, urdf=ARM, **keywords):
    """The number of samples, and the warnings. Whatever is read has to lie on the ramp."""
    with open_recording(bag, urdf, **keywords) as recording:
        for (t, q), slope in zip(recording.positions(0, 9), [0.3, -0.2], strict=True):
            assert_allclose(q, slope * t, atol=1e-9)
        return recording.samples, recording.warnings


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_every_format_with_and_without_metadata(tmp_path, storage, compression):
    bag = ramp().write(tmp_path / "bag", storage, compression).rename(tmp_path / "odd ?#% name")
    before = contents(bag)
    assert read(bag) == read(bag / "metadata.yaml") == (300, [])
    assert contents(bag) == before
    (bag / "metadata.yaml").unlink()
    count, warnings = read(bag)
    assert count == 300
    assert warned(warnings, "metadata.yaml")
    assert read(next(bag.iterdir())) == (300, [])


def test_compressed_chunks(tmp_path):
    assert read(ramp().write(tmp_path / "bag", "MCAP", "STORAGE")) == (300, [])


def test_a_split_bag_whose_last_file_is_empty(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    for index in range(12):
        part = ramp(slice(25 * index, 25 * index + 25)).write(tmp_path / f"part{index}")
        shutil.move(next(part.glob("*.mcap")), bag / f"bag_{index}.mcap")
    (bag / "bag_12.mcap").touch()
    count, warnings = read(bag)
    assert count == 300
    assert warned(warnings, "bag_12.mcap", "empty")


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_cut_file_gives_its_intact_samples(tmp_path, storage):
    bag = ramp().write(tmp_path / "bag", storage)
    (file,) = (path for path in bag.iterdir() if path.name != "metadata.yaml")
    whole = file.read_bytes()
    file.write_bytes(whole[: whole.index(RAMP[200].tobytes()) + 3])
    count, warnings = read(bag)
    assert count == 200 if storage == "MCAP" else 150 < count <= 200  # SQLite loses a page
    assert warned(warnings, "truncated")


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_random_damage_is_survived_or_refused(tmp_path, storage):
    bag, random = ramp().write(tmp_path / "bag", storage), np.random.default_rng(0)
    (file,) = (path for path in bag.iterdir() if path.name != "metadata.yaml")
    whole, counts = file.read_bytes(), []
    for _ in range(40):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole), size=20)] = random.integers(256, size=20)
        file.write_bytes(damaged.tobytes())
        with suppress(PlannerError), open_recording(bag, ARM) as recording:
            counts.append(recording.samples)
    assert np.median(counts) > 30


def test_samples_that_a_crash_left_in_the_write_ahead_log(tmp_path):
    bag = ramp(slice(100)).write(tmp_path / "bag", "SQLITE3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        rows = [message[2:] for message in ramp(slice(100, None)).messages]
        database.executemany("INSERT INTO messages(topic_id, timestamp, data) VALUES(1,?,?)", rows)
        database.commit()
        crashed = shutil.copytree(bag, tmp_path / "crashed")
    before = contents(crashed)
    assert read(crashed)[0] == 300
    assert contents(crashed) == before


def test_messages_of_every_shape(tmp_path):
    """Reordered, split, repeated, big-endian, with other joints, and two shapes of one length."""
    recorder = Recorder()
    for index, (t, q) in enumerate(zip(TIMES, RAMP, strict=True)):
        match index % 6:
            case 0:
                recorder.state(t, q[::-1], names=JOINTS[::-1])
            case 1:
                recorder.state(t, q[:1], names=JOINTS[:1])
                recorder.state(t, q[1:], names=JOINTS[1:])
            case 2:
                recorder.state(t, [np.nan, *q], names=("wheel", *JOINTS))
                recorder.state(t, ())
            case 3:
                recorder.state(t, q, little_endian=False)
            case 4:
                recorder.state(t, q, v=[7, 7])
            case 5:
                recorder.state(t, q, u=[1, 2])
    recorder.state(1.005, [9.0])
    bag = recorder.write(tmp_path / "bag")
    assert read(bag) == (300, ["1 malformed joint state(s) are left out."])
    with open_recording(bag, ARM) as recording:
        (times, effort), _ = recording.states.between("effort", JOINTS, 0, 9)
    assert_allclose(times, TIMES[5::6])
    assert (effort == 1).all()


def test_stamps_count_and_receipt_does_not(tmp_path):
    recorder, late = Recorder(epoch=0), np.random.default_rng(0).uniform(0, 0.2, 300)
    late[0] = 0
    for t, q, delay in zip(TIMES, RAMP, late, strict=True):
        recorder.state(t, q, at=EPOCH + 3 * t + delay)
    assert read(recorder.write(tmp_path / "bag")) == (300, [])


def test_without_stamps_receipt_counts(tmp_path):
    recorder = Recorder()
    for t, q in zip(TIMES, RAMP, strict=True):
        recorder.state(None, q, at=t)
    count, warnings = read(recorder.write(tmp_path / "bag"))
    assert count == 300
    assert warned(warnings, "no stamps")


def test_the_runs_of_a_restarted_simulation_are_not_mixed(tmp_path):
    recorder = ramp()
    for t, q in zip(TIMES, RAMP, strict=True):
        recorder.state(t, -q, at=t + 10)
    with open_recording(recorder.write(tmp_path / "bag"), ARM) as recording:
        assert_allclose(recording.stretches, [(0, 2.99), (3.99, 6.98)])
        assert warned(recording.warnings, "jump back")


def test_the_topic_and_the_robot_are_found(tmp_path):
    recorder = ramp(topic="/cell/arm/states").describe(ARM)
    recorder.states(TIMES, RAMP + 1, topic="/cell/arm/joint_commands")
    recorder.states(TIMES, RAMP, names=("left", "right"))
    bag = recorder.write(tmp_path / "bag")
    assert read(bag, None) == (300, [])
    with refused("/joint_states has no position", "left"):
        read(bag, topic="joint_states")
    with refused("Did you mean '/cell/arm/states'"):
        read(bag, topic="/cell/arm/state")


def test_joints_that_are_not_analysed_are_locked(tmp_path):
    urdf = two_link(link("finger", 0.1), joint("grip", "tool", "finger"))
    assert warned(read(ramp().write(tmp_path / "a"), urdf)[1], "grip", "locked")
    held = Recorder().states(TIMES, np.c_[RAMP, 0.7 + 0 * TIMES], names=(*JOINTS, "grip"))
    with open_recording(held.write(tmp_path / "b"), urdf, {"joints": JOINTS}) as recording:
        assert recording.robot.tree.selection.locked == {"grip": 0.7}


def test_a_controller_state_with_no_definition_costs_a_warning(tmp_path):
    recorder = ramp()
    recorder.controller_state(0, [0, 0], [0, 0])
    bag = recorder.write(tmp_path / "bag", "SQLITE3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("DROP TABLE message_definitions")  # as before Iron
    count, warnings = read(bag)
    assert count == 300
    assert warned(warnings, "/arm/controller_state", "definition")


def test_what_is_no_bag_of_an_arm_is_refused(tmp_path):
    (tmp_path / "old.bag").write_text("#ROSBAG V1.2\n")
    (tmp_path / "empty").mkdir()
    for bag, urdf, words in [
        (tmp_path / "nowhere", ARM, "cannot find"),
        (tmp_path / "empty", ARM, "no .mcap or .db3"),
        (tmp_path / "old.bag", ARM, "ROS 1 bag of version 2.0"),
        (Recorder().describe(ARM).write(tmp_path / "a"), ARM, "no joint positions"),
        (ramp().write(tmp_path / "b"), None, "--urdf"),
    ]:
        with refused(words):
            read(bag, urdf)
