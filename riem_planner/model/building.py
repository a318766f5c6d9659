"""From a robot's files and keywords to the parts of a `Robot`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.inputs.files import FileName
from riem_planner.inputs.values import blaming, frozen, in_degrees, mapping
from riem_planner.model.description import GRAVITY, Description, Link, NamedFrame
from riem_planner.model.folding import (
    fold_limits,
    fold_stop_limits,
    repeats_every_turn,
    rotor_inertias,
)
from riem_planner.model.frames import read_frames
from riem_planner.model.loading.controllers import choose_controller
from riem_planner.model.loading.limit_files import read_limits
from riem_planner.model.loading.limit_rules import joint_bounds, overridden
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.model.loading.srdf import Semantics, read_srdf
from riem_planner.model.loading.urdf import is_xml, read_urdf_file, read_urdf_text
from riem_planner.model.loading.xacro_files import unused_arguments
from riem_planner.model.masses import mass_warnings, unknown_torques, with_estimates
from riem_planner.model.payload import add_payload
from riem_planner.model.selection import select_joints
from riem_planner.model.tree import Tree


def robot_parts(urdf: FileName, given: Mapping[str, Any]) -> dict[str, Any]:
    """Read a robot's files, and give the fields of `Robot`. `given` has its checked keywords."""
    xacro_args, degrees = given.get("xacro_args"), in_degrees(given.get("units"))
    description = read_urdf_text(str(urdf)) if is_xml(urdf) else read_urdf_file(urdf, xacro_args)
    warnings: list[str] = []
    if "moveit_config" in given:
        given = _with_config(given, description, warnings)
    srdf = given.get("srdf")
    semantics = Semantics() if srdf is None else read_srdf(srdf, description, xacro_args)
    description = _placed(description, semantics, given, degrees)
    overrides, limits = (
        read_limits(given.get(key), key, description, xacro_args)
        for key in ("override_limits", "limits")
    )
    description = overridden(description, overrides, warnings)
    bounds = joint_bounds(description, limits, warnings)
    used = description.xacro_arguments, semantics.xacro_arguments
    warnings += unused_arguments(xacro_args, *used, overrides.variables, limits.variables)
    warnings += _unlike_earth(description.gravity)
    with blaming(description.source):
        choices = {key: given.get(key) for key in ("joints", "group", "locked", "passive")}
        selection = select_joints(description, semantics, bounds, **choices, degrees=degrees)
        stated = tree = Tree(description, selection)
        model, loads = _loaded(tree, given.get("payload"))
        rotors = rotor_inertias(description, selection, given.get("armature"))
        armature = frozen(rotors @ tree.coupling**2)
        unknown = np.zeros(len(armature), bool)
        if (estimated := with_estimates(tree, model, armature)) is not None:
            tree = Tree(estimated, selection)
            model, loads = _loaded(tree, given.get("payload"))
            unknown = unknown_torques(stated, tree, armature)
        warnings += mass_warnings(tree, model, armature, unknown)
        folded, missing = fold_limits(description, selection, bounds, unknown)
    moving = [description.joints[name] for name in selection.moving]
    endless = [repeats_every_turn(name, description, selection) for name in selection.planned]
    return {
        "tree": tree,
        "model": model,
        "payloads": loads,
        "semantics": semantics,
        "limits": folded,
        "armature": armature,
        "damping": frozen([joint.damping for joint in moving] @ tree.coupling**2),
        "friction": frozen([joint.friction for joint in moving] @ abs(tree.coupling)),
        "angular": frozen([description.joints[name].angular for name in selection.planned], bool),
        "continuous": frozen(endless & np.isinf(folded.lower) & np.isinf(folded.upper), bool),
        "estimated": frozen(unknown, bool),
        "passive": frozen([name in selection.passive for name in selection.planned], bool),
        "warnings": (
            *(*description.warnings, *semantics.warnings, *selection.warnings),
            *(*warnings, *missing),
        ),
        "stops": fold_stop_limits(description, selection, bounds),
    }


def _with_config(
    given: Mapping[str, Any], description: Description, warnings: list[str]
) -> dict[str, Any]:
    """The keywords, with a MoveIt configuration's files and joints for those that are left out."""
    config, keywords = MoveItConfig(given["moveit_config"]), dict(given)
    for path in config.files():
        description.sources.add(path)
    if "srdf" not in given:
        keywords["srdf"] = config.srdf()
    if "limits" not in given:
        keywords["limits"] = config.limits(description.source)
        if keywords["limits"] is None:
            warnings.append(f"{config.folder} has no joint_limits.yaml. Give one as 'limits'.")
    if "joints" not in given and "group" not in given:
        keywords["joints"] = _controlled_joints(config, given, description, warnings)
    return keywords


def _controlled_joints(
    config: MoveItConfig, given: Mapping[str, Any], description: Description, warnings: list[str]
) -> list[str] | None:
    """The joints of the arm's controller, or those of all if it has equals. None for all joints."""
    controllers = config.controllers(given.get("xacro_args"), description.joints)
    chosen = choose_controller(controllers)
    named = {name for one in ([chosen] if chosen else controllers) for name in one.joints}
    strange = sorted(named - description.movable.keys())
    if strange or not named:
        cause = f"a controller of {strange[0]!r}, which the URDF does not move" if strange else None
        warnings.append(
            f"moveit_config has {cause or 'no trajectory controller'}, so all joints are planned. "
            "Choose some with 'joints' or 'group'."
        )
        return None
    named -= mapping(given.get("locked", {}), "locked").keys()
    return [
        name for name, joint in description.movable.items() if name in named and not joint.mimic
    ]


def _placed(
    description: Description, semantics: Semantics, given: Mapping[str, Any], degrees: bool
) -> Description:
    """The description with its gravity, and with the frames of the SRDF and of `frames`."""
    named = given.get("frames") or {}
    outer = {name: NamedFrame(description.root) for name in semantics.outer if name not in named}
    description = replace(description, frames=outer)
    return replace(
        description,
        frames=read_frames(description, named, degrees),
        gravity=tuple(map(float, given.get("gravity", GRAVITY))),
    )


def _loaded(tree: Tree, payload: object) -> tuple[pin.Model, tuple[Link, ...]]:
    if payload is None:
        return tree.model, ()
    model, load = add_payload(tree.model, tree, payload)
    return model, (load,)


def _unlike_earth(gravity: tuple[float, ...]) -> list[str]:
    """Warn of a gravity that may be a mere direction, or in other units. None at all is meant."""
    size = float(np.linalg.norm(gravity))
    if size == 0 or 9.7 <= size <= 10.0:
        return []
    return [f"gravity has the size {size:.4g} m/s², and the Earth's is 9.81. Torques depend on it."]
