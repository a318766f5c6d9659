"""The last links of an SRDF's groups, for which MoveIt takes a pose that names no link."""

from xml.etree.ElementTree import Element

from riem_planner.inputs.files import locate
from riem_planner.model.description import Description
from riem_planner.model.loading.srdf import _naming_arguments
from riem_planner.model.loading.urdf import is_xml, read_xml_file, read_xml_text
from riem_planner.model.loading.xacro_files import arguments_as_text


def group_tips(
    source: object, description: Description, xacro_args: object
) -> dict[str, list[str]]:
    """For each group of an SRDF that `read_srdf` accepts, its links that carry no other of them."""
    if isinstance(source, str) and is_xml(source):
        root = read_xml_text(source)
    else:
        path = locate(source)
        arguments = _naming_arguments(path, description.name) | arguments_as_text(xacro_args)
        root = read_xml_file(path, arguments)[0]
    parts: dict[str, list[Element]] = {}
    for group in root.findall("group"):
        parts.setdefault(group.get("name", "").strip(), []).extend(group)
    parents = {joint.child: joint.parent for joint in description.joints.values()}
    tips = {}
    for name in parts:
        links = _named_links(name, parts, description) & description.links.keys()
        for link in list(links):
            while (link := parents.get(link, "")) != "":
                links.discard(link)
        tips[name] = sorted(links)
    return tips


def _named_links(group: str, parts: dict[str, list[Element]], description: Description) -> set[str]:
    """Those that it and its subgroups name, by themselves, by their joints or as a chain's tip."""
    links, groups = set(), [group]
    for name in groups:
        for part in parts.get(name, ()):
            named = part.get("tip_link" if part.tag == "chain" else "name", "").strip()
            if part.tag in ("chain", "link"):
                links.add(named)
            elif part.tag == "joint" and named in description.joints:
                links.add(description.joints[named].child)
            elif part.tag == "group" and named not in groups:
                groups.append(named)
    return links
