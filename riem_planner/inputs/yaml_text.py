"""YAML and JSON, read strictly: no duplicate keys, no runaway aliases, no surprising numbers."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import yaml

from riem_planner.budget import checkpoint
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import DECIMAL, quote

MAX_VALUES = 100_000
MAX_DEPTH = 40
_TAG = "tag:yaml.org,2002:"
_HINTS = (
    (r"^ *\t", " Indent with spaces, not tabs."),
    (r"(^|\s)//", " Comments start with #, not //."),
    (r"^```", " Remove the lines of backticks."),
)


class _Loader(yaml.SafeLoader):
    """Resolves plain scalars as YAML 1.2 does: 1e3 and 010 are decimal; 1:30 and `no` are text."""

    allows_repeats = False
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's registry)

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._count = 0
        self._depth = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count values as if aliases were written out, and check each mapping's own keys."""
        alias, before = self.check_event(yaml.AliasEvent), self._count
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise PlannerError(f"values are nested more than {MAX_DEPTH} deep.")
        node = super().compose_node(parent, index)
        self._depth -= 1
        if alias:
            self._count += self._sizes.get(id(node), MAX_VALUES)
        else:
            self._count += 1
            self._sizes[id(node)] = self._count - before
            if isinstance(node, yaml.MappingNode):
                _keys_as_text(node, self.allows_repeats)
        if self._count % 1000 == 0:
            checkpoint()
        if self._count > MAX_VALUES:
            raise PlannerError(f"there are more than {MAX_VALUES} values, aliases included.")
        return node


class _LenientLoader(_Loader):
    allows_repeats = True


def _keys_as_text(node: yaml.MappingNode, allows_repeats: bool) -> None:
    """Make every key text, even `1` or `true`, and refuse a key that appears twice."""
    seen = set()
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise PlannerError(f"line {line}: a key must be a name.")
        if key.tag == _TAG + "merge":
            continue
        if key.value in seen and not allows_repeats:
            raise PlannerError(f"line {line}: the key {quote(key.value)} appears twice. Keep one.")
        seen.add(key.value)
        key.tag = _TAG + "str"


def _with_unit(unit: str) -> Callable[[Any, Any], Any]:
    """Make the reader of a YAML tag: `!degrees 90` gives "90 deg", also in lists and mappings."""

    def mark(value: Any) -> Any:
        is_number = DECIMAL.fullmatch(str(value)) is not None
        return f"{value} {unit}" if is_number else value

    def construct(loader: Any, node: Any) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return [mark(item) for item in loader.construct_sequence(node, deep=True)]
        if isinstance(node, yaml.MappingNode):
            return {key: mark(item) for key, item in loader.construct_mapping(node, True).items()}
        return f"{node.value} {unit}"

    return construct


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+",
    "float": rf"{DECIMAL.pattern}|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value))
_Loader.add_constructor("!degrees", _with_unit("deg"))
_Loader.add_constructor("!radians", _with_unit("rad"))


def parse_json_line(text: str) -> Any:
    """Parse the JSON on one line of a batch."""
    try:
        return _load_json(text)
    except ValueError as error:
        reason = re.sub(r": line 1 (column \d+).*", r" at \1", str(error))
        raise PlannerError(
            f"this is not valid JSON: {reason}. Write one whole request per line."
        ) from None


def parse_yaml(text: str, *, repeats: bool = False) -> Any:
    """Parse one YAML document or JSON value. An empty text gives None.

    With `repeats`, a YAML key may appear twice, as some tools write it. The last one counts.
    """
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    try:
        return _load_json(text)  # JSON may be indented with tabs, which YAML forbids
    except ValueError:
        pass
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # pasted from a web page
    loader = _LenientLoader if repeats else _Loader
    try:
        documents = [item for item in yaml.load_all(text, loader) if item is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        hints = "".join(hint for pattern, hint in _HINTS if re.search(pattern, text, re.M))
        raise PlannerError(
            f"this is not valid YAML or JSON: {where}{error.problem}.{hints}"
        ) from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise PlannerError(f"this is not valid YAML or JSON: {reason}.") from None
    if len(documents) > 1:
        raise PlannerError(f"there are {len(documents)} YAML documents, where one is expected.")
    return documents[0] if documents else None


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise PlannerError(f"values are nested more than {MAX_DEPTH} deep.") from None


def _without_duplicates(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise PlannerError(f"the key {quote(key)} appears twice. Keep one.")
        result[key] = value
    return result
