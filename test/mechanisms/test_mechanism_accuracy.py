"""A simulation's estimate of its own error, against a published value and closed forms."""

import json
from pathlib import Path

import numpy as np
import pytest
from linkages import example
from recordings import command
from robots import cartesian

from riem_planner.mechanisms import Mechanism, accuracy, simulate

SQUEEZER = Path(__file__).parent / "squeezer" / "squeezer.yaml"
TURN = 15.81077
"""The crank of Andrews' squeezer after 0.03 s, in rad."""


def slide(folder, keys):
    (folder / "slide.urdf").write_text(cartesian((1.0,)))
    (folder / "slide.yaml").write_text(f"format: 1\nurdf: slide.urdf\nduration: 1\n{keys}")
    return Mechanism.from_file(folder / "slide.yaml")


def test_a_step_that_is_too_long_gets_a_warning_and_one_that_will_do(capsys):
    status, out, err = command(capsys, "simulate", SQUEEZER)
    result = json.loads(out)
    found = result["accuracy"]
    assert status == 0
    assert f"A step of {found['step']:g} s will do" in err
    missed = TURN - np.sqrt(result["objectives"]["turn"])
    assert found["positions"]["beta"] == pytest.approx(missed, rel=0.05)
    run = simulate(Mechanism.from_file(SQUEEZER), step=found["step"])
    assert run.positions[-1, run.joint_names.index("beta")] == pytest.approx(TURN, abs=0.005)
    assert not run.warnings


@pytest.mark.parametrize(("step", "enough"), [(0.5, False), (0.01, False), (0.001, True)])
def test_a_small_vibration_against_its_cosine(tmp_path, step, enough):
    keys = "joints: {x: {stiffness: 400, rest: 0}}\ninitial: {position: {x: 0.0001}}"
    run = simulate(slide(tmp_path, keys), step=step)
    error = abs(run.positions[:, 0] - 1e-4 * np.cos(20 * run.times)).max()
    assert run.accuracy.positions["x"] == pytest.approx(error, rel=0.1)
    assert (not run.warnings) == (run.accuracy.step == step) == enough
    better = simulate(slide(tmp_path, keys), step=run.accuracy.step)
    assert abs(better.positions[:, 0] - 1e-4 * np.cos(20 * better.times)).max() < 0.01 * 2e-4


def test_an_objective_is_watched_where_the_motion_is_prescribed(tmp_path):
    keys = (
        "actuators: {m: {joint: x, motion: {start: 0, speed: 1}}}\nobjectives: {far: {position: x}}"
    )
    run = simulate(slide(tmp_path, keys), step=0.25)
    assert run.accuracy.objectives["far"] == pytest.approx(run.objectives["far"] - 1 / 3, rel=1e-3)
    assert "the objective 'far'" in run.warnings[0]


def test_no_step_is_named_that_was_not_shown_to_do(monkeypatch):
    monkeypatch.setattr(accuracy, "MOST_STEPS", 100)
    run = simulate(Mechanism.from_file(SQUEEZER))
    assert run.accuracy.step is None
    assert "none could be shown to do" in run.warnings[0]


def test_an_example_has_a_step_that_will_do():
    assert not simulate(example("delta")).warnings


def blow(width):
    """An impulse of 1 N·s on 1 kg, just after 0.1 s."""
    times = (0.1005 + width * np.array([0, 0.5, 1])).tolist()
    return (
        f"actuators: {{m: {{joint: x, effort: {{times: {times}, values: [0, {2 / width}, 0]}}}}}}"
    )


def test_a_blow_that_falls_between_the_steps_is_not_overlooked(tmp_path, monkeypatch):
    run = simulate(slide(tmp_path, blow(0.004)), duration=0.2, step=0.005)
    assert not run.positions.any()
    assert run.accuracy.positions["x"] == pytest.approx(0.2 - 0.1025, rel=0.05)
    assert "too long" in run.warnings[0]
    monkeypatch.setattr(accuracy, "MOST_STEPS", 200)
    run = simulate(slide(tmp_path, blow(0.0002)), duration=0.2, step=0.005)
    assert run.accuracy.positions is None
    assert "actuator of 'x' at 0.1006 s" in run.warnings[0]
