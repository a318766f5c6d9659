"""URDF text for the kinds of arm that example-robot-data lacks. All their shapes are primitives."""

from typing import NamedTuple

import numpy as np

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
DOWN = (0, 0, -1)


class Joint(NamedTuple):
    """A joint and the link that it moves: a bar that reaches to the next joint."""

    kind: str
    axis: tuple
    bar: tuple
    """From this joint to the next, in metres."""
    mass: float
    range: tuple | None
    velocity: float
    effort: float
    thickness: float = 0.06


_SEVEN = [
    Joint("revolute", Z, (0, 0, 0.15), 3.0, (-2.9, 2.9), 2.0, 150, 0.08),
    Joint("revolute", Y, (0, 0, 0.2), 3.0, (-2.0, 2.0), 2.0, 150, 0.08),
    Joint("revolute", Z, (0, 0, 0.2), 2.5, (-2.9, 2.9), 2.2, 90),
    Joint("revolute", Y, (0, 0, 0.2), 2.0, (-2.1, 2.1), 2.2, 90),
    Joint("revolute", Z, (0, 0, 0.18), 1.2, (-2.9, 2.9), 3.0, 30, 0.05),
    Joint("revolute", Y, (0, 0, 0.1), 0.8, (-2.0, 2.0), 3.0, 25, 0.05),
    Joint("revolute", Z, (0, 0, 0.06), 0.3, (-3.0, 3.0), 3.5, 10, 0.04),
]
_SCARA = [
    Joint("revolute", Z, (0.4, 0, 0), 6.0, (-2.3, 2.3), 6.0, 150, 0.08),
    Joint("revolute", Z, (0.3, 0, 0), 4.0, (-2.5, 2.5), 10.0, 70),
    Joint("prismatic", DOWN, (0, 0, -0.15), 0.7, (0.0, 0.25), 1.0, 150, 0.03),
    Joint("continuous", Z, (0.04, 0, -0.05), 0.3, None, 25.0, 5, 0.03),
]
_GANTRY = [
    Joint("prismatic", X, (0, 0.1, 0), 25.0, (-0.8, 0.8), 1.5, 600, 0.1),
    Joint("prismatic", Y, (0, 0, -0.1), 10.0, (-0.5, 0.5), 1.5, 400, 0.1),
    Joint("prismatic", DOWN, (0, 0, -0.3), 5.0, (0.0, 0.5), 0.8, 400),
    Joint("continuous", Z, (0, 0, -0.1), 1.0, None, 6.0, 20, 0.05),
    Joint("revolute", Y, (0, 0, -0.12), 0.6, (-1.8, 1.8), 5.0, 15, 0.04),
]
_PALLETISER = [
    Joint("revolute", Z, (0.2, 0, 0.3), 80.0, (-2.9, 2.9), 2.2, 6000, 0.2),
    Joint("revolute", Y, (0, 0, 0.9), 50.0, (-0.7, 1.4), 1.9, 8000, 0.15),
    Joint("revolute", Y, (1.0, 0, 0), 30.0, (-0.4, 1.3), 2.0, 3500, 0.12),
    Joint("revolute", Z, (0.1, 0, -0.2), 8.0, (-5.0, 5.0), 5.0, 300, 0.1),
]
_RAIL = Joint("prismatic", X, (0, 0, 0.15), 20.0, (-1.0, 1.0), 1.0, 900, 0.15)

_CHAINS = {  # per arm: the prefix of each chain's names, where it is mounted, and its joints
    "scara": [("", (0, 0, 0.6), _SCARA)],
    "palletiser": [("", (0, 0, 0.3), _PALLETISER)],
    "gantry": [("", (0, 0, 1.3), _GANTRY)],
    "rail": [("", (0, 0, 0.1), [_RAIL, *_SEVEN])],
    "dual": [("", (0, 0.35, 0.1), _SEVEN), ("other_", (0, -0.35, 0.1), _SEVEN)],
}


def urdf_text(name):
    """The URDF of "scara", "palletiser", "gantry", "rail" or "dual". Each has a link `tool`."""
    parts = ['<link name="base"/>']
    for prefix, mount, joints in _CHAINS[name]:
        parent, origin = "base", mount
        for number, joint in enumerate(joints, 1):
            link = f"{prefix}link{number}"
            parts.append(_link(link, joint))
            parts.append(_joint(f"{prefix}joint{number}", joint, parent, link, origin))
            parent, origin = link, joint.bar
        parts.append(
            f'<link name="{prefix}tool"/><joint name="{prefix}flange" type="fixed">'
            f'<parent link="{parent}"/><child link="{prefix}tool"/>'
            f'<origin xyz="{_words(origin)}"/></joint>'
        )
    return f'<robot name="{name}">\n' + "\n".join(parts) + "\n</robot>\n"


def _link(name, joint):
    sides = np.maximum(np.abs(joint.bar), joint.thickness)
    xx, yy, zz = joint.mass * (sides @ sides - sides**2) / 12
    origin = f'<origin xyz="{_words(np.divide(joint.bar, 2))}"/>'
    return (
        f'<link name="{name}"><inertial>{origin}<mass value="{joint.mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
        f'<collision>{origin}<geometry><box size="{_words(sides)}"/></geometry></collision></link>'
    )


def _joint(name, joint, parent, child, origin):
    bounds = 'lower="{}" upper="{}"'.format(*joint.range) if joint.range else ""
    return (
        f'<joint name="{name}" type="{joint.kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{_words(origin)}"/><axis xyz="{_words(joint.axis)}"/>'
        f'<limit {bounds} velocity="{joint.velocity}" effort="{joint.effort}"/>'
        f'<dynamics damping="{0.004 * joint.effort}" friction="{0.01 * joint.effort}"/></joint>'
    )


def _words(vector):
    return " ".join(map(str, vector))
