"""The text of an edited request: the user's own, with only the edited values changed."""

import io
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import decode
from riem_planner.request.files import parse_request

_COMMENT = re.compile(r"(?:^|\s)(#.*\S)", re.MULTILINE)


def request_text(original: str, edited: dict[str, Any], as_json: bool) -> tuple[str, list[str]]:
    """Write `edited` as YAML in the layout of the text `original`, or as JSON.

    Gives the text, which is sure to read back as `edited`, and notes on how else it differs.

    Raises:
        PlannerError: if it would not read back in any form, as when it has grown too large.
    """
    before = parse_request(original)
    original = re.sub(r"\r\n?", "\n", original).replace("\N{NO-BREAK SPACE}", " ")
    as_yaml: list[Callable[[], str]] = [
        lambda: _dumped(_updated(_yaml().load(original), before, edited)),
        lambda: _dumped(_by_lines(edited)),
    ]
    jsons: list[Callable[[], str]] = [
        lambda: json.dumps(edited, indent=2, ensure_ascii=False) + "\n",
        lambda: json.dumps(edited, separators=(",", ":")) + "\n",
    ]
    wanted, other = (jsons, as_yaml) if as_json else (as_yaml, jsons)
    notes = []
    if (text := _first_faithful(wanted, edited)) is None:  # JSON has no bytes; YAML is kept short
        if (text := _first_faithful(other, edited)) is None:
            raise PlannerError(
                "the edited request is too large to be read back. Keep the scene's points and "
                "meshes in files of their own."
            )
        used, unfit = ("YAML", "JSON") if as_json else ("JSON", "YAML")
        notes.append(f"It is written as {used}, since the planner would not read it as {unfit}.")
    if lost := [line for line in _COMMENT.findall(original) if not _is_kept(line, text, edited)]:
        notes.append(f"It lacks {len(lost)} of the original's comments, such as {lost[0]!r}.")
    for name in _scene_files(before):
        if not any(PurePath(name).name == PurePath(kept).name for kept in _scene_files(edited)):
            notes.append(f"It holds its own copy of the scene in {name}, which is unchanged.")
    return text, notes


def _scene_files(request: Mapping[str, Any]) -> list[str]:
    scene = request.get("scene")
    entries = scene if isinstance(scene, list) else [scene]
    return [entry for entry in entries if isinstance(entry, str)]


def _is_kept(comment: str, text: str, edited: dict[str, Any]) -> bool:
    """What looks like a comment may also be a part of a text in quotes."""
    return comment in text or comment.rstrip("\"'") in str(edited)


def _first_faithful(writers: list[Callable[[], str]], edited: dict[str, Any]) -> str | None:
    """The first text that the planner reads as `edited`.

    The library that keeps comments does not read every text as the planner does.
    """
    for write in writers:
        with suppress(YAMLError, PlannerError, ValueError, LookupError, TypeError):
            text = write()
            if _canonical(parse_request(decode(text.encode()))) == _canonical(edited):
                return text
    return None


def _canonical(value: object) -> str:
    """A text by which to compare values. A scene may hold NaN, which does not equal itself."""
    return json.dumps(value, sort_keys=True, default=repr)


def _updated(node: Any, before: Any, after: Any) -> Any:
    """A parsed node that stood for `before`, changed to stand for `after`.

    What changes is copied, so that its aliases keep their old value.
    """
    if _canonical(before) == _canonical(after):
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
        is_long = isinstance(before, str) or isinstance(after, list)
        return _by_lines(after) if is_long else _in_one_line(after)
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
