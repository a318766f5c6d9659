"""Finding files by path or package:// URI, and reading them as text."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from bs4.dammit import EncodingDetector, UnicodeDammit

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import quote

FileName = str | os.PathLike[str]

MAX_FILE_BYTES = 8 * 2**20
_WORKSPACE_DEPTH = 3
_FIND = re.compile(r"^(?:file://)?\$\(find\s+([^\s)]+)\s*\)")
_PACKAGE_NAME = re.compile(rb"<name>\s*([^<\s]+)\s*</name>")

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it calls an empty file undecodable


def locate(name: object, folder: Path | None = None) -> Path:
    """Find the file that a path, or a package:// or file:// URI, names.

    Relative paths start from `folder`, and packages are also looked for around it.
    """
    text = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not isinstance(text, str) or not text.strip() or "\0" in text or len(text) > 4096:
        raise PlannerError(f"{quote(name)} is not the name of a file.")
    scheme, _, rest = text.partition("://")
    if rest and scheme in ("package", "model"):
        package, _, inside = rest.lstrip("/").partition("/")
        paths = (root / inside.lstrip("/") for root in _package_folders(package, folder))
        if found := next((path for path in paths if os.path.isfile(path)), None):
            return found
        raise PlannerError(f"cannot find {text}. {_searched(package, folder)}")
    if rest and scheme == "file":
        text = rest if os.path.exists(rest) else unquote(rest)
    elif rest and scheme.isalpha():
        raise PlannerError(f"cannot read {text}: give a path, or a package:// or file:// URI.")
    path = Path(folder or "", os.path.expanduser(text))
    if os.path.isdir(path):
        raise PlannerError(f"{path} is a folder, not a file.")
    if not os.path.exists(path):
        raise PlannerError(f"cannot find {text}: there is no file {path.absolute()}.")
    return path


def locate_mesh(uri: object, folder: Path | None) -> Path:
    """Find the file that a path, a URI or `$(find package)/...` names."""
    return locate(_FIND.sub(r"package://\1", uri) if isinstance(uri, str) else uri, folder)


def locate_folder(name: object, near: Path | None = None) -> Path:
    """Find the folder that a path, a package's name or a package:// URI names.

    A relative path starts from `near`. A bare name is a folder there, or else a package.
    """
    text = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not isinstance(text, str) or not text.strip() or "\0" in text or len(text) > 4096:
        raise PlannerError(f"{quote(name)} is not the name of a folder or a package.")
    path = Path(near or "", os.path.expanduser(text.removeprefix("file://")))
    if text.startswith("package://") or not ("/" in text or os.path.exists(path)):
        package, _, inside = text.removeprefix("package://").partition("/")
        path = package_folder(package, near) / inside
    if not os.path.isdir(path):
        raise PlannerError(f"{path.absolute()} is not a folder. Give a folder or a package's name.")
    return path


def package_folder(package: str, near: Path | None = None) -> Path:
    """Find the folder that holds a ROS package's shared files."""
    if found := next(_package_folders(package, near), None):
        return found
    raise PlannerError(f"cannot find the package {package!r}. {_searched(package, near)}")


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    """Read a text file of at most `most` bytes, in any encoding that `decode` takes."""
    try:
        with path.open("rb") as stream:
            content = stream.read(most + 1)
    except OSError as error:
        raise PlannerError(f"cannot read the file: {error.strerror}.") from None
    return decode(content, most)


def decode(content: bytes, most: int = MAX_FILE_BYTES) -> str:
    """Turn UTF-8, UTF-16 or Windows-1252 into text, with or without a byte-order mark.

    XML that is not Unicode is read in the encoding that it declares.
    """
    if len(content) > most:
        raise PlannerError(f"the input is larger than the limit of {most >> 20} MB.")
    declared = EncodingDetector.find_declared_encoding(content) or "windows-1252"
    encodings = [json.detect_encoding(content), declared, "windows-1252"]
    return UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""


def _variable(name: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(name, "").split(os.pathsep) if entry]


def _search_path() -> list[Path]:
    installed = [Path(sys.prefix, "share"), *(Path(p, "cmeel.prefix", "share") for p in sys.path)]
    places = [prefix / "share" for prefix in _variable("AMENT_PREFIX_PATH")]
    places += _variable("ROS_PACKAGE_PATH")
    places += [share for share in installed if os.path.isdir(share)]
    return list(dict.fromkeys(places))


def _package_folders(package: str, near: Path | None) -> Iterator[Path]:
    """Every folder that may be the package: installed ones first, then source checkouts."""
    yield from (place / package for place in _search_path() if os.path.isdir(place / package))
    for workspace in _variable("ROS_PACKAGE_PATH"):
        yield from _checkouts(package, workspace, _WORKSPACE_DEPTH)
    if near is None:
        return
    near = Path(os.path.abspath(near))
    for folder in (near, *near.parents):
        name = _declared_name(folder)
        if package in (name, folder.name):
            yield folder
        elif name is not None:
            yield from _checkouts(package, folder.parent, 2)
    if clone := next((f for f in (near, *near.parents) if os.path.exists(f / ".git")), None):
        yield from _checkouts(package, clone, _WORKSPACE_DEPTH)


def _checkouts(package: str, folder: Path, depth: int) -> Iterator[Path]:
    name = _declared_name(folder)
    if package == (name or folder.name):
        yield folder
    elif name is None and depth > 0:
        try:
            children = sorted(entry.path for entry in os.scandir(folder) if entry.is_dir())
        except OSError:
            return
        for child in children:
            yield from _checkouts(package, Path(child), depth - 1)


def _declared_name(folder: Path) -> str | None:
    try:
        found = _PACKAGE_NAME.search((folder / "package.xml").read_bytes())
    except OSError:
        return None
    return found[1].decode(errors="replace") if found else None


def _searched(package: str, near: Path | None) -> str:
    places = [str(place) for place in _search_path()]
    if near is not None:
        places.append(f"the packages around {near.absolute()}")
    return (
        f"Searched: {', '.join(places)}. Source the workspace that holds {package!r}, "
        "or add the folder above it to ROS_PACKAGE_PATH."
    )
