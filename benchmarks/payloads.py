"""How often `identify --payload` holds the true mass within two stated deviations.

    python benchmarks/payloads.py [FITS [FIRST_SEED]]

Each fit has a true arm of its own, which differs from the URDF in one of several ways. It carries
up to 3 kg, or in every fifth fit nothing, through 12 s of random moves. The log is at 125 Hz, with
noise of 20 µrad on the positions and of 2% of each joint's RMS torque on the effort.
"""

import sys
import tempfile
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np

from riem_planner import Robot
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.identification.result import identification
from riem_planner.control.reference import Reference
from riem_planner.inputs.files import locate
from riem_planner.model.loading.urdf import read_xml_file

ARMS = (
    ("package://riem_planner/urdf/arm.urdf.xacro", "tool"),
    ("package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf", "tool0"),
)
KINDS = {
    "masses": "Each mass is off by 10%",
    "heavier": "All links are up to 15% heavier",
    "shapes": "Centres are off by 15 mm, and inertias by 20%",
    "joints": "Friction and rotor inertia are missing",
    "constants": "Each torque constant is off by 5%",
    "unmodelled": "Friction depends on load, speed and time; ripple, an offset and a delay",
    "all": "All of these",
}
RATE = 125


def altered(urdf, random, masses=0.0, heavier=0.0, centres=0.0, inertias=0.0):
    """A URDF's text with other links. All but `heavier` are standard deviations."""
    root = read_xml_file(locate(urdf), None)[0]
    for inertial in root.iterfind("link/inertial"):
        mass, tensor, origin = (inertial.find(tag) for tag in ("mass", "inertia", "origin"))
        factor = (1 + heavier) * np.exp(masses * random.normal())
        mass.set("value", str(factor * float(mass.get("value"))))
        factor *= np.exp(inertias * random.normal())
        tensor.attrib = {key: str(factor * float(value)) for key, value in tensor.attrib.items()}
        if origin is not None:
            centre = np.array(origin.get("xyz").split(), float) + centres * random.normal(size=3)
            origin.set("xyz", " ".join(map(str, centre)))
    return tostring(root, encoding="unicode")


def write_log(path, names, times, positions, efforts):
    headings = ["time", *(f"{kind} {name}" for kind in ("position", "effort") for name in names)]
    rows = np.column_stack([times, positions, efforts])
    np.savetxt(path, rows, "%.10g", ",", header=",".join(headings), comments="")
    return path


def efforts_of(true, curve, times, kinds, random):
    """What the joints report."""
    count = len(true.joint_names)
    delay = random.uniform(0, 0.012) * ("unmodelled" in kinds)
    q, v, a = curve.state(times - delay)
    load = true.inverse_dynamics(q, v, a)
    size, effort = 0.1 * true.limits.effort * random.uniform(0.5, 1.5, (5, count)), load.copy()
    if "joints" in kinds:
        effort += 0.3 * size[0] * np.sign(v) + 0.3 * size[1] * v + 0.06 * size[2] * a
    if "unmodelled" in kinds:
        cooling = 1 + 0.2 * np.exp(-times / 8)[:, None]
        sliding = 0.15 * size[3] * (np.sqrt(abs(v)) + 0.5 / (1 + (v / 0.05) ** 2))
        effort += cooling * np.tanh(v / 0.01) * (sliding + 0.06 * abs(load))
        effort += 0.03 * size[4] * (np.sin(12 * q) + random.normal(size=count))
    if "constants" in kinds:
        effort *= np.exp(0.05 * random.normal(size=count))
    return effort + 0.02 * np.sqrt((effort**2).mean(axis=0)) * random.normal(size=effort.shape)


def trial(seed, folder):
    """The kind of error, and the true mass, the fitted one and its stated deviation."""
    random, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    (urdf, frame), kinds = ARMS[seed % len(ARMS)], KINDS if kind == "all" else [kind]
    text = altered(
        urdf,
        random,
        masses=0.1 * ("masses" in kinds),
        heavier=random.uniform(0, 0.15) * ("heavier" in kinds),
        centres=0.015 * ("shapes" in kinds),
        inertias=0.2 * ("shapes" in kinds),
    )
    mass = random.uniform(0.2, 3) if seed % 5 else 0.0
    centre = random.normal([0, 0, 0.06], 0.03)
    payload = {"frame": frame, "mass": mass, "com": centre, "inertia": [2e-3 * mass] * 3}
    true = Robot.from_urdf(text, payload=payload)
    poses = random.uniform(-1.2, 1.2, (9, len(true.joint_names)))
    curve = Reference(1.5 * np.arange(9), poses, 0 * poses, 0 * poses)
    times = np.arange(0, curve.end, 1 / RATE)
    positions = curve.at(times) + 2e-5 * random.normal(size=(len(times), poses.shape[1]))
    efforts = efforts_of(true, curve, times, kinds, random)
    log = write_log(Path(folder, "log.csv"), true.joint_names, times, positions, efforts)
    with open_recording(log, urdf) as recording:
        # The score is of no interest here. With a check, it takes no fit of its own.
        _, result = identification([recording], [recording], (), frame, torque_constants="1")
    return kind, mass, result["payload"]["mass"], result["parameters"][0]["deviation"]


def main(count=50, first=0):
    with tempfile.TemporaryDirectory() as folder:
        kinds, *columns = zip(*(trial(first + seed, folder) for seed in range(count)), strict=True)
    true, fitted, deviations = np.array(columns)
    errors = abs(fitted - true)
    print("| What is wrong | Within two deviations | RMS error (kg) | Median deviation (kg) |")
    print("| --- " * 4 + "|")
    groups = {words: np.array(kinds) == kind for kind, words in KINDS.items()}
    for words, rows in {**groups, "Together": np.ones(count, bool)}.items():
        held = np.count_nonzero(errors[rows] <= 2 * deviations[rows])
        print(
            f"| {words} | {held} of {rows.sum()} | {np.sqrt(np.mean(errors[rows] ** 2)):.3f} | "
            f"{np.median(deviations[rows]):.3f} |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
