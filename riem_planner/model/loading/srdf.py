"""SRDF: groups of joints, named states, and pairs of links that are never checked."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.values import blaming
from riem_planner.inputs.xml_text import attribute, floats, misspellings, parse_xml
from riem_planner.model.description import Description
from riem_planner.model.loading.substitutions import variables_in
from riem_planner.model.loading.urdf import is_xml, read_xml_file, read_xml_text
from riem_planner.model.loading.xacro_files import arguments_as_text

_MAX_NESTING = 50
_VOCABULARY = {
    "robot": "name group group_state end_effector virtual_joint passive_joint joint_property "
    "disable_collisions enable_collisions disable_default_collisions link_sphere_approximation",
    "group": "name chain joint link group passive_joint",
    "group_state": "name group joint",
}
"""The attributes and children of each standard element."""


@dataclass(frozen=True)
class NamedState:
    """Joint positions with a name, which is unique only within its group."""

    name: str
    group: str
    positions: dict[str, float]


@dataclass(frozen=True)
class Semantics:
    """What an SRDF adds to a description."""

    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The joints of each group that move and mimic none, in the tree's order."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why a group cannot be used."""
    states: tuple[NamedState, ...] = ()
    skipped_pairs: frozenset[frozenset[str]] | None = None
    """None when no SRDF says anything about collisions."""
    passive: frozenset[str] = frozenset()
    """Joints with no motor."""
    warnings: tuple[str, ...] = ()
    mobile: dict[str, str] = field(default_factory=dict)
    """The floating or planar virtual joint of each group that holds one."""
    xacro_arguments: frozenset[str] | None = None
    """The names of the arguments that its xacro uses. None if it is not xacro."""
    outer: tuple[str, ...] = ()
    """The parent frames of its virtual joints, which coincide with the root link."""


def read_srdf(source: object, description: Description, xacro_args: object = None) -> Semantics:
    """Read an SRDF from a file or from text, and check its names against the URDF."""
    if isinstance(source, str) and is_xml(source):
        with blaming("the SRDF text"):
            return _SrdfReader(read_xml_text(source), description).semantics()
    path = locate(source)
    with blaming(path):
        named = _naming_arguments(path, description.name) | arguments_as_text(xacro_args)
        root, arguments = read_xml_file(path, named, description.sources)
        return replace(_SrdfReader(root, description).semantics(), xacro_arguments=arguments)


def _naming_arguments(path: Path, name: str) -> dict[str, str]:
    """The robot's name for the argument by which launch files pass it, if that has no default."""
    if path.suffix != ".xacro":
        return {}
    root = parse_xml(read_text(path))
    declared = {e.get("name") for e in root if e.tag.endswith("}arg") and "default" in e.attrib}
    return dict.fromkeys(variables_in([root.get("name", "")]) - declared, name)


class _SrdfReader:
    def __init__(self, root: Element, description: Description) -> None:
        if root.tag != "robot" or root.find("link") is not None:
            raise PlannerError("this is not an SRDF, which has groups under <robot> and no links.")
        self.root, self.description = root, description
        self.carrier = {joint.child: joint for joint in description.joints.values()}
        self.virtual = {joint.get("name") for joint in root.findall("virtual_joint")}
        self.mobile = {
            joint.get("name", "")
            for joint in root.findall("virtual_joint")
            if joint.get("type", "fixed").strip().lower() != "fixed"
        }
        self.elements: dict[str, list[Element]] = {}
        for group in root.findall("group"):
            self.elements.setdefault(attribute(group, "name"), []).extend(group)
        self.members: dict[str, set[str]] = {}
        self.gone: set[str] = set()

    def semantics(self) -> Semantics:
        leaders = [name for name, joint in self.description.movable.items() if not joint.mimic]
        groups, faults, mobile = {}, {}, {}
        for name in self.elements:
            try:
                members = self.group(name, ())
                groups[name] = tuple(joint for joint in leaders if joint in members)
                if moving := members & self.mobile:
                    mobile[name] = min(moving)
            except PlannerError as error:
                faults[name] = f"the SRDF's group {name!r} cannot be used: {error}"
        states = tuple(self.state(element) for element in self.root.findall("group_state"))
        pairs = self.skipped_pairs()
        warnings = [*faults.values(), *self.unused_parts()]
        outer = self.outer_frames(warnings)
        if self.gone:
            warnings.append(f"the SRDF names {', '.join(sorted(self.gone))}, which the URDF lacks.")
        passive = frozenset(attribute(joint, "name") for joint in self.root.iter("passive_joint"))
        return Semantics(
            groups, faults, states, pairs, passive, tuple(warnings), mobile, outer=outer
        )

    def outer_frames(self, warnings: list[str]) -> tuple[str, ...]:
        """The frames that virtual joints tie the root link to. Adds to `warnings`."""
        description, frames = self.description, list[str]()
        for joint in self.root.findall("virtual_joint"):
            name, child = joint.get("name", ""), joint.get("child_link", "").strip()
            frame = joint.get("parent_frame", "").strip().removeprefix("/")
            if not frame or frame in description.links or frame in description.joints:
                continue
            if child != description.root:
                warnings.append(
                    f"the SRDF's virtual joint {name!r} holds {child!r}, and the URDF's root is "
                    f"{description.root!r}. As in MoveIt it is ignored, so {frame!r} is unknown."
                )
                continue
            frames.append(frame)
            if name in self.mobile:
                warnings.append(
                    f"the SRDF's virtual joint {name!r} can move, but the base is taken to stand "
                    f"at the origin of {frame!r}."
                )
        return tuple(dict.fromkeys(frames))

    def group(self, name: str, inside: tuple[str, ...]) -> set[str]:
        if name in inside or len(inside) > _MAX_NESTING:
            raise PlannerError(f"the group {name!r} contains itself, or is nested too deep.")
        if name not in self.elements:
            raise PlannerError(f"there is no group {name!r}.")
        if name not in self.members:
            parts = [self.part(element, (*inside, name)) for element in self.elements[name]]
            self.members[name] = set().union(*parts)
        return self.members[name]

    def part(self, element: Element, inside: tuple[str, ...]) -> set[str]:
        if element.tag == "chain":
            return self.chain(attribute(element, "base_link"), attribute(element, "tip_link"))
        if element.tag == "group":
            return self.group(attribute(element, "name"), inside)
        if element.tag == "joint":
            name = attribute(element, "name")
            return {name} if self.has_joint(name) or name in self.virtual else set()
        if element.tag == "link" and self.has_link(name := attribute(element, "name")):
            return set(self.path_to_root(name)[:1])
        return set()

    def chain(self, base: str, tip: str) -> set[str]:
        for link in (base, tip):
            if link not in self.description.links:
                raise PlannerError(f"its chain ends at {link!r}, which the URDF lacks.")
        return set(self.path_to_root(base)) ^ set(self.path_to_root(tip))

    def path_to_root(self, link: str) -> list[str]:
        path = []
        while joint := self.carrier.get(link):
            path.append(joint.name)
            link = joint.parent
        return path

    def state(self, element: Element) -> NamedState:
        name, positions = attribute(element, "name"), {}
        with blaming(f"group_state {name!r}"):
            for entry in element.findall("joint"):
                joint = attribute(entry, "name")
                if self.has_joint(joint) and self.description.joints[joint].kind != "fixed":
                    positions[joint] = floats(entry, "value", 1)[0]
        return NamedState(name, element.get("group", ""), positions)

    def skipped_pairs(self) -> frozenset[frozenset[str]] | None:
        skipped = set()
        for element in self.root.findall("disable_default_collisions"):
            if self.has_link(link := attribute(element, "link")):
                skipped |= {frozenset((link, other)) for other in self.description.links}
        enabled, disabled = self.pairs("enable_collisions"), self.pairs("disable_collisions")
        if not skipped and not disabled:
            return None
        return frozenset((skipped - enabled) | disabled)

    def pairs(self, tag: str) -> set[frozenset[str]]:
        listed = ([attribute(e, "link1"), attribute(e, "link2")] for e in self.root.iter(tag))
        return {frozenset(pair) for pair in listed if all([*map(self.has_link, pair)])}

    def unused_parts(self) -> list[str]:
        """Warnings about what the SRDF says in vain."""
        warnings = [f"the SRDF's {slip}" for slip in misspellings(self.root, _VOCABULARY)]
        both = self.pairs("enable_collisions") & self.pairs("disable_collisions")
        warnings += sorted(
            f"the SRDF both enables and disables collisions of {' and '.join(sorted(pair))}. As in "
            "MoveIt they are not checked; remove the <disable_collisions> to check them."
            for pair in both
        )
        for element in self.root.findall("link_sphere_approximation"):
            link = self.description.links.get(element.get("link", ""))
            if link is not None and not link.shapes and len(element):
                warnings.append(
                    f"the SRDF's spheres for the link {link.name!r} are not used, and it has no "
                    "other shape. Give it a <collision> in the URDF."
                )
        return warnings

    def has_link(self, name: str) -> bool:
        if name not in self.description.links:
            self.gone.add(f"the link {name!r}")
        return name in self.description.links

    def has_joint(self, name: str) -> bool:
        if name not in self.description.joints and name not in self.virtual:
            self.gone.add(f"the joint {name!r}")
        return name in self.description.joints
