"""What a URDF lists, read without judging it, for a file that describes no robot to plan for."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming
from riem_planner.inputs.xml_text import scalar
from riem_planner.model.loading.urdf import MAX_LINKS, describe, read_xml_file
from riem_planner.model.loading.urdf_elements import read_joint, read_link


@dataclass(frozen=True)
class Outline:
    """A URDF's joints and links as rows of a table, and what makes the file invalid."""

    name: str
    joints: list[dict[str, Any]]
    links: list[dict[str, Any]]
    faults: list[str]


def read_outline(path: Path, xacro_args: object = None) -> Outline | None:
    """List a URDF's parts. None if it does not parse: as XML, as a robot, or in a listed number."""
    with suppress(PlannerError):
        root, _ = read_xml_file(path, xacro_args)
        links, joints = root.findall("link"), root.findall("joint")
        if root.tag == "robot" and links and max(len(links), len(joints)) <= MAX_LINKS:
            rows = list(map(_joint_row, joints)), list(map(_link_row, links))
            return Outline(root.get("name", ""), *rows, _faults(root))
    return None


def _joint_row(joint: Element) -> dict[str, Any]:
    row: dict[str, Any] = {"name": joint.get("name"), "type": joint.get("type")}
    for end in ("parent", "child"):
        row[end] = next((element.get("link") for element in joint.findall(end)), None)
    for key in ("lower", "upper", "velocity", "effort"):
        value = scalar(joint.find("limit"), key, math.inf, infinite=True)
        row[key] = value if math.isfinite(value) else None
    return row


def _link_row(link: Element) -> dict[str, Any]:
    return {
        "name": link.get("name"),
        "mass": scalar(link.find("inertial/mass"), "value", 0.0),
        "collision_shapes": len(link.findall("collision/geometry/*")),
    }


def _faults(root: Element) -> list[str]:
    """The fault of each link and joint, or else that of the whole. Floating joints are fixed."""
    faults = []
    for joint in root.findall("joint"):
        if joint.get("type") in ("floating", "planar"):  # valid, though it cannot be planned
            joint.set("type", "fixed")
    for tag, read in (("link", read_link), ("joint", read_joint)):
        for element in root.findall(tag):
            try:
                with blaming(f"{tag} {element.get('name')!r}"):
                    read(element, [])
            except PlannerError as error:
                faults.append(str(error))
    try:
        describe(root, "", None)
    except PlannerError as error:
        return faults or [str(error)]
    return faults
