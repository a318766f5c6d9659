"""A robot's URDF, with fitted values in it and all else as it was."""

import os
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pinocchio as pin

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.identification.fitting import Fit
from riem_planner.model.description import Link
from riem_planner.model.loading.urdf import read_xml_file, read_xml_text
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS


def fitted_urdf(recording: Recording, fit: Fit, folder: Path) -> str:
    """The fitted URDF's text, for a file in `folder`. Xacro is expanded, and comments are lost."""
    description = recording.robot.description
    if recording.description is not None:
        root = read_xml_text(recording.description)
    else:
        root, _ = read_xml_file(Path(description.source), recording.keywords.get("xacro_args"))
    links, joints = ({e.get("name"): e for e in root.findall(tag)} for tag in ("link", "joint"))
    for link in fit.links:
        _set_inertial(links[link.name], link)
    for name, values in fit.dynamics.items():
        if (dynamics := joints[name].find("dynamics")) is None:
            dynamics = SubElement(joints[name], "dynamics")
        for key, value in values.items():
            if value or key in dynamics.attrib or key == "damping":  # urdfdom wants one
                dynamics.set(key, f"{value:.9g}")
    if fit.payload is not None:
        frame, load = fit.payload
        _set_inertial(SubElement(root, "link", name=load.name), load)
        mount = SubElement(root, "joint", name=f"{load.name}_mount", type="fixed")
        carrier = description.link_of(frame)
        if frame in description.frames:
            pose = carrier.placement.translation, pin.rpy.matrixToRpy(carrier.placement.rotation)
            xyz, rpy = (" ".join(f"{value:.12g}" for value in part) for part in pose)
            SubElement(mount, "origin", xyz=xyz, rpy=rpy)
        SubElement(mount, "parent", link=carrier.link)
        SubElement(mount, "child", link=load.name)
    for element in root.iterfind("link//*[@filename]"):
        file = element.attrib["filename"]
        if description.folder and "://" not in file and not os.path.isabs(file):
            element.set("filename", os.path.relpath(description.folder / file, folder))
    indent(root)
    return f'<?xml version="1.0"?>\n{tostring(root, encoding="unicode")}\n'


def _set_inertial(element: Element, link: Link) -> None:
    for old in element.findall("inertial"):
        element.remove(old)
    element.insert(0, inertial := Element("inertial"))
    SubElement(inertial, "origin", xyz=" ".join(f"{x:.12g}" for x in link.centre))
    SubElement(inertial, "mass", value=f"{link.mass:.12g}")
    entries = (f"{x:.12g}" for x in link.tensor[np.triu_indices(3)])
    SubElement(inertial, "inertia", dict(zip(INERTIA_KEYS, entries, strict=True)))
