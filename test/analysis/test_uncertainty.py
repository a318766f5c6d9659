"""What identify says of its own error. benchmarks/payloads.py makes more of these fits."""

import json

import numpy as np
import payloads
import pytest
from recordings import Recorder, command
from refusals import warned
from robots import two_link

from riem_planner import Robot

FLAT = two_link(shoulder={"axis": (0, 0, 1)}, elbow={"axis": (0, 0, 1)})
ROTORS, CONSTANTS = np.array([2.5, 0.4]), np.array([12.0, -7.0])


@pytest.fixture
def identify(tmp_path, capsys):
    """Fits a URDF to sine waves of an arm that also has rotors, and perhaps friction and a load."""

    def run(urdf, *flags, friction=0.0, payload=None, constants=1.0):
        t, rates = np.arange(0, 8, 0.01), np.array([2.1, 3.4])
        phase = np.outer(t, rates)
        q, v, a = np.sin(phase), rates * np.cos(phase), -(rates**2) * np.sin(phase)
        torque = Robot.from_urdf(urdf, payload=payload).inverse_dynamics(q, v, a) + ROTORS * a
        effort = (torque + friction * (np.sign(v) + 0.5 * v)) / constants
        bag = Recorder().states(t, q, v, effort).describe(urdf).write(tmp_path / "bag")
        status, out, err = command(capsys, "identify", bag, "--json", *flags)
        assert status == 0, err
        result = json.loads(out)
        return result, {(one["of"], one["name"]): one for one in result["parameters"]}

    return run


@pytest.mark.parametrize("urdf", [FLAT, two_link()], ids=["flat", "upright"])
def test_missing_friction_and_rotors_are_no_payload(identify, urdf):
    result, entries = identify(urdf, "--payload", "tool", friction=0.8)
    assert result["payload"]["mass"] < 0.02
    assert not entries["payload", "mass"]["identified"]
    assert warned(result["warnings"], "contradict", "friction of elbow", "armature of shoulder")


def test_a_payload_is_found_beside_them(identify):
    load = {"frame": "tool", "mass": 2.0, "inertia": [2e-3] * 3}
    mass = identify(two_link(), "--payload", "tool", friction=0.8, payload=load)[1][
        "payload", "mass"
    ]
    assert mass["identified"]
    assert mass["fitted"] == pytest.approx(2.0, rel=0.03)


def test_heavy_rotors_are_not_taken_for_motor_current(identify):
    _, entries = identify(FLAT)
    rotors = [entries[joint, "armature"]["fitted"] for joint in ("shoulder", "elbow")]
    assert rotors == pytest.approx(ROTORS, rel=0.01)


@pytest.mark.parametrize("urdf", [FLAT, two_link()], ids=["flat", "upright"])
def test_constants_friction_and_rotors_are_fitted_together(identify, urdf):
    flags = "--torque-constants", "fit", "--fit", "friction,armature"
    result, entries = identify(urdf, *flags, friction=0.8, constants=CONSTANTS)
    assert result["torque_constants"] == pytest.approx(CONSTANTS, rel=0.03)
    for joint, rotor, constant in zip(("shoulder", "elbow"), ROTORS, CONSTANTS, strict=True):
        truth = {"armature": rotor, "friction": 0.8, "damping": 0.4, "torque constant": constant}
        for name, value in truth.items():
            entry = entries[joint, name]
            assert entry["fitted"] == pytest.approx(value, rel=0.15), name
            assert abs(entry["fitted"] - value) < 2 * entry["deviation"] < abs(value), name


def test_deviations_hold_the_true_payload_and_are_of_use(tmp_path):
    """One fit for each way in which the URDF is wrong."""
    _, *columns = zip(*(payloads.trial(seed, tmp_path) for seed in range(7)), strict=True)
    true, fitted, deviations = np.array(columns)
    assert np.count_nonzero(abs(fitted - true) < 2 * deviations) >= 6
    assert np.median(deviations) < 0.3  # a tenth of the heaviest load
