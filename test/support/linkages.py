"""Small mechanisms for the tests, written to files as a user would."""

import json
from pathlib import Path

import numpy as np
import yaml

from riem_planner.mechanisms import Mechanism, simulate

EXAMPLES = Path(__file__).parents[2] / "examples"


def part(name, parent, xyz="0 0 0", axis="0 0 1", kind="continuous", mass=1.0, **more):
    """A link, and the joint of the same name that carries it."""
    com, rpy, inertia = more.get("com", "0 0 0"), more.get("rpy", "0 0 0"), more.get("inertia", 0.1)
    limit = '<limit lower="-9" upper="9" effort="1" velocity="1"/>' * (kind == "prismatic")
    return f"""
    <link name="{name}"><inertial><origin xyz="{com}"/><mass value="{mass}"/>
      <inertia ixx="{0.7 * inertia}" iyy="{0.8 * inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/>
    </inertial></link>
    <joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>
      <origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{limit}{more.get("extra", "")}</joint>"""


def write(folder, parts, text, name="test"):
    """The path of a mechanism file with this text, whose URDF has these parts on `ground`."""
    urdf = f'<robot name="{name}"><link name="ground"/>{"".join(parts)}</robot>'
    (folder / "tree.urdf").write_text(urdf, encoding="utf-8")
    (folder / "mechanism.yaml").write_text(f"format: 1\nurdf: tree.urdf\n{text}", encoding="utf-8")
    return folder / "mechanism.yaml"


def load(folder, parts, text):
    return Mechanism.from_file(write(folder, parts, text))


def example(name):
    return Mechanism.from_file(EXAMPLES / f"{name}.yaml")


def changed(folder, name, **sections):
    """An example with some top-level keys replaced."""
    document = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text(encoding="utf-8"))
    document |= {"urdf": str(EXAMPLES / document["urdf"]), **sections}
    (folder / "changed.json").write_text(json.dumps(document))
    return Mechanism.from_file(folder / "changed.json")


def slider_crank(scale=1.0, rod_mass=1.0):
    """A crank of 1 and a rod of 2, times `scale`, and a piston of 3 kg that slides along x."""
    inertia = 0.1 * scale**2
    return [
        part("crank", "ground", com=f"{scale / 2} 0 0", inertia=inertia),
        part("rod", "crank", f"{scale} 0 0", mass=rod_mass, inertia=inertia * rod_mass),
        part("piston", "ground", axis="1 0 0", kind="prismatic", mass=3, inertia=inertia),
    ]


def differences(mechanism, **keywords):
    """The gradients by central differences."""
    columns = []
    for name, value in mechanism.parameters.items():
        change = 1e-5 * max(abs(value), 0.1)
        above, below = (
            list(simulate(mechanism, parameters={name: at}, **keywords).objectives.values())
            for at in (value + change, value - change)
        )
        columns.append(np.subtract(above, below) / (2 * change))
    return np.transpose(columns)
