"""Expanding xacro, with or without ROS. It runs code, so only named files come here."""

import re
import sys
import threading
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import package_folder, read_text
from riem_planner.inputs.sources import Sources
from riem_planner.inputs.values import blaming, is_empty, mapping, quote, suggestion
from riem_planner.inputs.xml_text import parse_xml, tidy

_SUBSTITUTION = re.compile(r"\$[{(]")
_ARGUMENT_USE = re.compile(r"""\$\(arg\s+([^\s)]+)|\barg\(\s*['"]([^'"]+)""")
_PATTERN = re.compile(r"[*?[]")
_XACRO_STATE = threading.Lock()  # xacro keeps its state in module globals


def is_xacro(root: Element) -> bool:
    """Whether a description has macros or substitutions that bear on its links and joints."""
    if any(
        "xacro" in element.tag.partition("}")[0] for element in root.iter() if "}" in element.tag
    ):
        return True
    return any(
        _SUBSTITUTION.search(value)
        for part in root
        if part.tag in ("link", "joint")
        for element in part.iter()
        if element.tag != "mesh" or "${" in element.get("filename", "") + element.get("scale", "")
        for value in element.attrib.values()
    )


def expand(path: Path, arguments: object, sources: Sources) -> tuple[Element, frozenset[str]]:
    """Expand a xacro file. Gives its root element, and the names of the arguments that it uses.

    The files that it includes or loads are added to `sources`.
    """
    from unittest.mock import patch  # these are slow to import, and a plain URDF needs none
    from xml.dom import minidom

    import xacro
    from xacro import substitution_args

    given = arguments_as_text(arguments)
    mentioned: set[str] = set()
    absolute = xacro.abs_filename_spec

    def resolve(name: str) -> str:
        """xacro calls this for each include, which may be a pattern, and for each YAML file."""
        found: str = absolute(name)
        sources.add(Path(found).parent if _PATTERN.search(found) else Path(found))
        return found

    def find(package: str) -> str:
        return str(package_folder(package, path.parent))

    def parse(_: Any, filename: str) -> minidom.Document:
        sources.add(Path(filename))
        with blaming(filename):
            text = read_text(Path(filename))
            root = parse_xml(text)
        mentioned.update(first or second for first, second in _ARGUMENT_USE.findall(text))
        mentioned.update(item.get("name", "") for item in root.iter() if item.tag.endswith("}arg"))
        return minidom.parseString(tidy(text))

    with (
        _XACRO_STATE,
        patch.object(substitution_args, "_eval_find", find),
        patch.dict(substitution_args._eval_dict, find=find),
        patch.object(xacro, "parse", parse),
        patch.object(xacro, "abs_filename_spec", resolve),
        redirect_stdout(sys.stderr),
    ):
        try:
            text = xacro.process_file(str(path.absolute()), mappings=dict(given)).toxml()
        except (Exception, SystemExit) as error:  # the file's own expressions can raise anything
            reason = " ".join(str(error).split()) or type(error).__name__
            reason = re.sub(r"<class '[\w.]+'>: ", "", reason).rstrip(".")
            raise PlannerError(
                f"xacro failed: {reason[:2000]}. {_argument_hint(mentioned, given)}".strip()
            ) from None
    return parse_xml(text), frozenset(mentioned)


def unused_arguments(given: object, *files: frozenset[str] | None) -> list[str]:
    """Warn of the entries of `xacro_args` that none of the files uses.

    Each file is given by the names of the arguments that it uses, or by None if it is not xacro.
    """
    expanded = [names for names in files if names is not None]
    if not expanded:
        return (
            [] if is_empty(given) else ["xacro_args has no effect, since no xacro file is given."]
        )
    used = sorted(frozenset().union(*expanded))
    return [
        f"xacro_args gives {name!r}, which no file uses. {suggestion(name, used)}"
        for name in mapping(given or {}, "xacro_args")
        if name not in used
    ]


def arguments_as_text(given: object) -> dict[str, str]:
    """Read `xacro_args`, which may be None, as xacro takes them."""
    arguments = mapping({} if given is None else given, "xacro_args")
    for name, value in arguments.items():
        if not isinstance(name, str) or not isinstance(value, (str, int, float, Path)):
            raise PlannerError(
                f"xacro_args: {quote(name)} must be text, a number or a flag, not {quote(value)}."
            )
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in arguments.items()
    }


def _argument_hint(mentioned: set[str], given: Mapping[str, str]) -> str:
    unset = sorted(mentioned - set(given))
    return f"Arguments that xacro_args can set: {', '.join(unset)}." if unset else ""
