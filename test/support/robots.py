"""URDF text for tests."""

import numpy as np


def _words(values):
    return " ".join(repr(float(value)) for value in values)


def link(name, mass=None, com=(0, 0, 0), inertia=(0.01, 0.01, 0.01), rpy=(0, 0, 0), extra=""):
    """A <link>; `inertia` holds its principal moments. With no mass it has no <inertial>."""
    if mass is None:
        return f'<link name="{name}">{extra}</link>'
    ixx, iyy, izz = inertia
    return (
        f'<link name="{name}"><inertial><origin xyz="{_words(com)}" rpy="{_words(rpy)}"/>'
        f'<mass value="{mass}"/>'
        f'<inertia ixx="{ixx}" ixy="0" ixz="0" iyy="{iyy}" iyz="0" izz="{izz}"/>'
        f"</inertial>{extra}</link>"
    )


def joint(
    name,
    parent,
    child,
    kind="revolute",
    xyz=(0, 0, 0),
    rpy=(0, 0, 0),
    axis=(0, -1, 0),
    lower=-3.0,
    upper=3.0,
    effort=100.0,
    velocity=5.0,
    extra="",
):
    """A <joint>."""
    bounds = "" if kind == "continuous" else f'lower="{lower}" upper="{upper}" '
    motion = f'<axis xyz="{_words(axis)}"/><limit {bounds}effort="{effort}" velocity="{velocity}"/>'
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{_words(xyz)}" rpy="{_words(rpy)}"/>'
        f"{'' if kind == 'fixed' else motion}{extra}</joint>"
    )


def collision(geometry, xyz=(0, 0, 0), rpy=(0, 0, 0)):
    """A <collision>, for a link's `extra`."""
    origin = f'<origin xyz="{_words(xyz)}" rpy="{_words(rpy)}"/>'
    return f"<collision>{origin}<geometry>{geometry}</geometry></collision>"


def urdf(*parts, name="robot"):
    """A whole document."""
    return "\n".join(['<?xml version="1.0"?>', f'<robot name="{name}">', *parts, "</robot>", ""])


def two_link(*parts, shoulder=None, elbow=None, upper="", fore=""):
    """An arm in the vertical plane, along x at q = 0, with the frame `tool` at its tip.

    Links: 3 kg and 0.6 m, then 1.5 kg and 0.4 m, with centres of mass halfway and moments of
    0.09 and 0.02 kg·m² about them. `shoulder` and `elbow` are keywords for `joint`.
    """
    return urdf(
        link("base"),
        link("upper", 3.0, (0.3, 0, 0), (0.002, 0.09, 0.09), extra=upper),
        link("fore", 1.5, (0.2, 0, 0), (0.001, 0.02, 0.02), extra=fore),
        link("tool"),
        joint("shoulder", "base", "upper", **{"effort": 60.0, "velocity": 3.0, **(shoulder or {})}),
        joint("elbow", "upper", "fore", **{"xyz": (0.6, 0, 0), "effort": 20.0, **(elbow or {})}),
        joint("flange", "fore", "tool", "fixed", xyz=(0.4, 0, 0)),
        *parts,
        name="two_link",
    )


def cartesian(masses=(3.0, 2.0, 1.0), **limits):
    """A gantry with one slide per mass, named x, y and z after their axes."""
    parts, parent = [link("base")], "base"
    for name, mass, axis in zip("xyz", masses, np.eye(3), strict=False):
        parts.append(link(f"{name}_carriage", mass))
        parts.append(joint(name, parent, f"{name}_carriage", "prismatic", axis=axis, **limits))
        parent = f"{name}_carriage"
    return urdf(*parts, name="cartesian")


def random_tree(seed, joints, mimic=False):
    """A branching robot with `joints` planned joints of all kinds, skew axes and friction.

    Joints are `joint0`, … and links `link0`, …; the last link carries the fixed frame `tool`.
    `mimic` adds two joints that follow planned ones.
    """
    random = np.random.default_rng(seed)
    parts, links = [link("base")], ["base"]
    for index in range(joints + 2 * mimic):
        kind = random.choice(["revolute", "continuous", "prismatic"], p=[0.55, 0.2, 0.25])
        axis = random.normal(size=3) if random.random() < 0.6 else np.eye(3)[random.integers(3)]
        extra = (
            f'<dynamics damping="{random.uniform(0, 0.5)}" friction="{random.uniform(0, 0.2)}"/>'
        )
        if index >= joints:
            kind = "revolute" if kind == "continuous" else kind
            multiplier = random.choice([-1, 1]) * random.uniform(0.3, 0.9)
            extra += (
                f'<mimic joint="joint{random.integers(joints)}" multiplier="{multiplier}" '
                f'offset="{random.uniform(-0.2, 0.2)}"/>'
            )
        parent = links[-1] if random.random() < 0.7 else random.choice(links)
        links.append(f"link{index}")
        com, xyz = random.uniform(-0.2, 0.2, 3), random.uniform(-0.3, 0.3, 3)
        moments, (tilt, rpy) = random.uniform(0.02, 0.04, 3), random.uniform(-3, 3, (2, 3))
        parts.append(link(links[-1], random.uniform(0.5, 3), com, moments, tilt))
        axis = axis / np.linalg.norm(axis)
        parts.append(
            joint(f"joint{index}", parent, links[-1], kind, xyz, rpy, axis, effort=1e3, extra=extra)
        )
    parts.append(link("tool", 0.2, (0.02, 0, 0.01), (1e-3, 1e-3, 1e-3)))
    parts.append(joint("flange", links[-1], "tool", "fixed", (0.1, 0, 0.05), (0.3, 0, 0.2)))
    return urdf(*parts, name=f"tree{seed}")
