"""Reading the links' <visual> elements. Only pictures use them, so a bad colour is passed over."""

from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.xml_text import floats
from riem_planner.model.description import Visual
from riem_planner.model.loading.urdf_elements import read_shapes


def read_visuals(root: Element) -> tuple[Visual, ...]:
    """Every visual shape of a URDF. A material may be defined at the top, or in any link."""
    materials = (*root.findall("link/visual/material"), *root.findall("material"))
    named = {one.get("name"): colour for one in materials if (colour := _colour(one))}
    visuals = []
    for link in root.findall("link"):
        for element in link.findall("visual"):
            colour = None
            if (material := element.find("material")) is not None:
                colour = _colour(material) or named.get(material.get("name"))
            name = link.get("name", "")
            visuals += [Visual(name, shape, colour) for shape in read_shapes(element)]
    return tuple(visuals)


def _colour(material: Element) -> tuple[float, ...] | None:
    if (colour := material.find("color")) is None:
        return None
    try:
        return tuple(min(max(value, 0.0), 1.0) for value in floats(colour, "rgba", 4))
    except PlannerError:
        return None
