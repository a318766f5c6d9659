"""Reading XML as editors and tools leave it, and the numbers in its attributes."""

import difflib
import math
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import MAX_FILE_BYTES
from riem_planner.inputs.values import DECIMAL, quote

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_DECLARATION = re.compile(r"<\?xml\s[^<>]*\?>")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.I)
_PREFIX = re.compile(r"[<\s]([A-Za-z_][\w.-]{0,30}):[A-Za-z_]")
_ROOT = re.compile(r"<robot(?=[\s>/])")
XACRO_NAMESPACE = "http://www.ros.org/wiki/xacro"


def tidy(text: str) -> str:
    """Remove the harmless faults that XML parsers refuse, and keep the line numbers.

    They are a byte-order mark, whatever precedes the XML declaration, comments that hold "--",
    and namespace prefixes that extension tags use without declaring them.
    """
    if len(text) > MAX_FILE_BYTES:
        raise PlannerError(f"the input is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    if (first := _DECLARATION.search(text)) and not _ROOT.search(text, 0, first.start()):
        text = "\n" * text.count("\n", 0, first.end()) + text[first.end() :]
    text = text.replace("\ufeff", "").rstrip("\0\x1a")
    prefixes = sorted(set(_PREFIX.findall(text)) - {"xml", "xmlns"})[:100]
    declared = "".join(
        f' xmlns:{prefix}="{XACRO_NAMESPACE if prefix == "xacro" else prefix}"'
        for prefix in prefixes
        if f"xmlns:{prefix}" not in text
    )
    return _ROOT.sub(lambda found: found[0] + declared, text, count=1)


def parse_xml(text: str) -> Element:
    """Parse XML, and give its root element. A default namespace is dropped from the tags."""
    if not text.strip():
        raise PlannerError("it is empty, where XML is expected.")
    try:
        root: Element = ElementTree.fromstring(tidy(text), forbid_dtd="<!ATTLIST" in text)
    except DefusedXmlException:
        raise PlannerError(
            "XML entities are refused, since they can expand without bound or read other "
            "files. Remove the <!DOCTYPE> that declares them."
        ) from None
    except (ParseError, ValueError) as error:
        raise PlannerError(f"this is not well-formed XML: {error}.") from None
    if root.tag.startswith("{"):
        namespace = root.tag[: root.tag.index("}") + 1]
        for element in root.iter():
            element.tag = element.tag.removeprefix(namespace)
    return root


def misspellings(element: Element, known: dict[str, str]) -> list[str]:
    """Warn of tags and attributes that look like a misspelling of a standard one.

    `known` gives, for a tag, the names of its attributes and children, with spaces between.
    """
    names = known.get(element.tag, "").split()
    warnings = [
        f"<{element.tag}> has {name!r}, which is ignored. Did you mean {nearest!r}?"
        for name in dict.fromkeys([*element.attrib, *(part.tag for part in element)])
        if name not in names and len(name) < 30
        for nearest in difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.8)
    ]
    for part in element:
        if part.tag in names:
            warnings += misspellings(part, known)
    return warnings


def attribute(element: Element, name: str) -> str:
    """Get an attribute that has to be there."""
    if not (value := element.get(name, "").strip()):
        raise PlannerError(f"<{element.tag}> needs the attribute {name!r}.")
    return value


def child(element: Element, tag: str) -> Element | None:
    """Get the child with this tag, or None. Several such children are an error."""
    found = element.findall(tag)
    if len(found) > 1:
        raise PlannerError(f"<{element.tag}> has {len(found)} <{tag}> elements. Keep one.")
    return found[0] if found else None


def needed_child(element: Element, tag: str) -> Element:
    """Get the child with this tag, of which there has to be exactly one."""
    if (found := child(element, tag)) is None:
        raise PlannerError(f"<{element.tag}> needs a <{tag}> element.")
    return found


def floats(element: Element, name: str, count: int, *, infinite: bool = False) -> list[float]:
    """Read an attribute that holds `count` numbers."""
    text = attribute(element, name)
    words = text.split()
    if len(words) == count and all(
        DECIMAL.fullmatch(word) or _INFINITE.fullmatch(word) for word in words
    ):
        values = [float(word) for word in words]
        if infinite or all(math.isfinite(value) for value in values):
            return values
    wanted = "a finite number" if count == 1 else f"{count} finite numbers with spaces between"
    hint = " Write a decimal point, and no comma." if "," in text else ""
    raise PlannerError(f"<{element.tag}> has {name}={quote(text)}, which is not {wanted}.{hint}")


def scalar(element: Element | None, name: str, default: float, *, infinite: bool = False) -> float:
    """Read an attribute that holds one number. With no element or no attribute, give `default`."""
    if element is None or name not in element.attrib:
        return default
    return floats(element, name, 1, infinite=infinite)[0]
