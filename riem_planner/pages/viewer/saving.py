"""The text of an edited request: the user's own, with only the edited values changed."""

import io
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from riem_planner.errors import PlannerError
from riem_planner.request.files import parse_request

_COMMENT = re.compile(r"(?:^|\s)(#.*\S)", re.MULTILINE)


def request_text(original: str, edited: dict[str, Any], as_json: bool) -> tuple[str, list[str]]:
    """Write `edited` as YAML in the layout of the text `original`, or as JSON.

    Gives the text, which is sure to read back as `edited`, and notes on how else it differs.

    Raises:
        PlannerError: if it would not read back, as when it has grown too large.
    """
    before = parse_request(original)
    original = re.sub(r"\r\n?", "\n", original).replace("\N{NO-BREAK SPACE}", " ")
    text = json.dumps(edited, indent=2, ensure_ascii=False) + "\n" if as_json else ""
    if not as_json:
        text = _in_layout(original, before, edited) or _dumped(_by_lines(edited))
    if repr(read := parse_request(text)) != repr(edited) and read != edited:  # NaN is no NaN
        raise PlannerError("the edited request would not read back the same. Save it as .json.")
    notes = []
    if lost := [line for line in _COMMENT.findall(original) if not _is_kept(line, text, edited)]:
        notes.append(f"It lacks {len(lost)} of the original's comments, such as {lost[0]!r}.")
    if isinstance(before.get("scene"), str) and not isinstance(edited["scene"], str):
        notes.append(f"It holds its own copy of the scene; {before['scene']} is unchanged.")
    return text, notes


def _is_kept(comment: str, text: str, edited: dict[str, Any]) -> bool:
    """What looks like a comment may also be a part of a text in quotes."""
    return comment in text or comment.rstrip("\"'") in str(edited)


def _in_layout(original: str, before: dict[str, Any], edited: dict[str, Any]) -> str | None:
    """None if the library that keeps comments reads the text otherwise than the planner does."""
    with suppress(YAMLError, PlannerError, ValueError, LookupError, TypeError):
        text = _dumped(_updated(_yaml().load(original), before, edited))
        if parse_request(text) == edited:
            return text
    return None


def _updated(node: Any, before: Any, after: Any) -> Any:
    """A parsed node that stood for `before`, changed to stand for `after`.

    What changes is copied, so that its aliases keep their old value.
    """
    if before == after:
        return node
    if isinstance(node, CommentedMap) and isinstance(after, Mapping):
        if not before.keys() <= after.keys():
            return _in_one_line(after)
        copy: Any = CommentedMap(node)
        changes = [(key, node.get(key), before.get(key), value) for key, value in after.items()]
    elif isinstance(node, CommentedSeq) and isinstance(after, list) and len(node) == len(after):
        copy = CommentedSeq(node)
        changes = list(zip(range(len(node)), node, before, after, strict=True))
    else:
        return _by_lines(after) if isinstance(before, str) else _in_one_line(after)
    for name in ("_yaml_comment", "_yaml_format"):
        if hasattr(node, name):
            setattr(copy, name, getattr(node, name))
    for key, item, old, new in changes:
        copy[key] = _updated(item, old, new)
    return copy


def _in_one_line(value: Any) -> Any:
    node = _with_items(value, _in_one_line)
    if node is not value:
        node.fa.set_flow_style()
    return node


def _by_lines(value: Any) -> Any:
    """A key to a line, and each entry of a list of mappings on a line of its own."""
    if isinstance(value, list) and not any(isinstance(item, Mapping) for item in value):
        return _in_one_line(value)
    return _with_items(value, _by_lines if isinstance(value, Mapping) else _in_one_line)


def _with_items(value: Any, change: Any) -> Any:
    if isinstance(value, Mapping):
        return CommentedMap({key: change(item) for key, item in value.items()})
    return CommentedSeq(map(change, value)) if isinstance(value, list) else value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    return yaml


def _dumped(node: Any) -> str:
    stream = io.StringIO()
    _yaml().dump(node, stream)
    return stream.getvalue()
