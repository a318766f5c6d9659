"""Reading URDF and xacro into a checked Description.

The reader is our own because urdf-parser-py 0.0.4 accepts a negative mass, NaN and a zero axis, and
drops a limit's `acceleration`.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.sources import Sources
from riem_planner.inputs.values import blaming, suggestion
from riem_planner.inputs.xml_text import attribute, floats, parse_xml
from riem_planner.model.description import Description, Joint, Link, Mimic
from riem_planner.model.loading import xacro_files
from riem_planner.model.loading.ros2_control import within_commands
from riem_planner.model.loading.urdf_elements import read_joint, read_link
from riem_planner.model.loading.urdf_warnings import stray_elements, unread_parts
from riem_planner.model.loading.visuals import read_visuals

MAX_LINKS = 1000
_Part = TypeVar("_Part", Link, Joint)


def is_xml(source: object) -> bool:
    """Whether an argument is a document's text rather than a file's name."""
    return isinstance(source, str) and (source.lstrip().startswith("<") or "<robot" in source)


def read_xml_file(
    path: Path, xacro_args: object, sources: Sources | None = None
) -> tuple[Element, frozenset[str] | None]:
    """Read an XML file, and expand it if it is xacro.

    Gives the root element, and the names of the xacro arguments that it uses (None for plain XML).
    Every file that is read is added to `sources`.
    """
    sources = sources or Sources()
    sources.add(path)
    root = parse_xml(read_text(path))
    if path.suffix == ".xacro" or xacro_files.is_xacro(root):
        return xacro_files.expand(path, xacro_args, sources)
    return root, None


def read_xml_text(text: str) -> Element:
    """Parse XML that was given as text. Xacro is refused, since it would run code."""
    root = parse_xml(text)
    if xacro_files.is_xacro(root):
        raise PlannerError(
            "this is xacro, which runs code and so is expanded only from a file that you name. "
            "Give the file's path, or expand it first."
        )
    return root


def read_urdf_file(name: object, xacro_args: object = None) -> Description:
    """Read a URDF or xacro file, named by a path or a URI."""
    path, sources = locate(name), Sources()
    with blaming(path):
        root, arguments = read_xml_file(path, xacro_args, sources)
        description = describe(root, str(path), path.absolute().parent)
    return replace(description, sources=sources, xacro_arguments=arguments)


def read_urdf_text(text: str) -> Description:
    """Read a URDF that was given as text."""
    with blaming("the URDF text"):
        return describe(read_xml_text(text), "the URDF text", None)


def describe(root: Element, source: str, folder: Path | None) -> Description:
    """Check a parsed URDF. `source` is its name in messages, and mesh paths start from `folder`."""
    warnings: list[str] = []
    if root.tag != "robot":
        raise PlannerError(f"the top element is <{root.tag}>, where a URDF has <robot>.")
    for colour in (*root.findall("material/color"), *root.findall("link/visual/material/color")):
        if "," in colour.get("rgba", ""):
            floats(colour, "rgba", 4)
    links = _read_all(root, "link", read_link, warnings)
    joints = _read_all(root, "joint", read_joint, warnings)
    joints = within_commands(root, joints, warnings)
    warnings += stray_elements(root)
    if not links:
        raise PlannerError("there is no <link>. Is this the robot's top-level URDF or xacro file?")
    if "world" not in links and any(joint.parent == "world" for joint in joints.values()):
        links["world"] = Link("world")
        warnings.append("the link 'world' is used but not declared; it is taken as the root.")
    base = _root_link(links, joints)
    ordered = {name: _follow_mimics(joints[name], joints) for name in _tree_order(base, joints)}
    name, visuals = root.get("name", ""), read_visuals(root)
    return Description(name, source, folder, base, links, ordered, tuple(warnings), visuals=visuals)


def _read_all(
    root: Element, tag: str, read: Callable[[Element, list[str]], _Part], warnings: list[str]
) -> dict[str, _Part]:
    elements = root.findall(tag)
    if len(elements) > MAX_LINKS:
        raise PlannerError(f"there are {len(elements)} {tag}s; at most {MAX_LINKS} are accepted.")
    parts: dict[str, _Part] = {}
    for element in elements:
        name = attribute(element, "name")
        if name in parts:
            raise PlannerError(f"two {tag}s are named {name!r}. Rename one.")
        with blaming(f"{tag} {name!r}"):
            parts[name] = read(element, warnings)
        warnings += [f"{tag} {name!r}: {slip}" for slip in unread_parts(element)]
    return parts


def _root_link(links: dict[str, Link], joints: dict[str, Joint]) -> str:
    carrier: dict[str, str] = {}
    for joint in joints.values():
        for link in (joint.parent, joint.child):
            if link not in links:
                raise PlannerError(
                    f"joint {joint.name!r} names the unknown link {link!r}. "
                    + suggestion(link, links)
                )
        if joint.child in carrier:
            raise PlannerError(
                f"link {joint.child!r} is the child of both {carrier[joint.child]!r} and "
                f"{joint.name!r}. A URDF must be a tree."
            )
        carrier[joint.child] = joint.name
    roots = [link for link in links if link not in carrier]
    if len(roots) > 1:
        raise PlannerError(f"the links {', '.join(roots)} have no parent. Join them in one tree.")
    if not roots:
        raise PlannerError(f"the joints {', '.join(joints)} form a loop. A URDF must be a tree.")
    return roots[0]


def _tree_order(root: str, joints: dict[str, Joint]) -> list[str]:
    below = defaultdict(list)
    for name in sorted(joints, reverse=True):
        below[joints[name].parent].append(name)
    order, waiting = [], list(below[root])
    while waiting:
        order.append(waiting.pop())
        waiting += below[joints[order[-1]].child]
    if loop := sorted(set(joints) - set(order)):
        raise PlannerError(f"the joints {', '.join(loop)} form a loop. A URDF must be a tree.")
    return order


def _follow_mimics(joint: Joint, joints: dict[str, Joint]) -> Joint:
    """Make a joint mimic the head of its chain of leaders directly."""
    mimic, seen = joint.mimic, {joint.name}
    while mimic is not None:
        if mimic.leader not in joints:
            raise PlannerError(
                f"joint {joint.name!r} mimics the unknown joint {mimic.leader!r}. "
                + suggestion(mimic.leader, joints)
            )
        if mimic.leader in seen:
            raise PlannerError(f"the <mimic> of joint {joint.name!r} leads round in a circle.")
        seen.add(mimic.leader)
        if (step := joints[mimic.leader].mimic) is None:
            break
        scale = mimic.multiplier
        mimic = Mimic(step.leader, scale * step.multiplier, scale * step.offset + mimic.offset)
    return replace(joint, mimic=mimic)
