"""Keeps compiled kernels on disk. A damaged file or a full disk costs only a compilation."""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_COMMON = [Path(__file__).with_stem(name) for name in ("compiler", "kernel_cache", "lanes")]
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def cache_folder(sources: Path) -> Path | None:
    """A writable folder for this version of the kernels in one source folder, or None.

    Numba checks only the file that holds a function, not those of the functions that it calls,
    so the folder is named after all the sources. Their places and dates count too, as they do for
    Numba: an empty folder is the sign that a compilation is to come.
    """
    digest = hashlib.sha256(f"{sys.version}{numba.__version__}".encode())
    outer = sources.parent.parent / "kernel"  # the clouds' kernels call the collision kernels
    for source in (*_COMMON, *sorted([*sources.glob("*.py"), *outer.glob("*.py")])):
        digest.update(
            f"{source.resolve()}{source.stat().st_mtime_ns}".encode() + source.read_bytes()
        )
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(home, "riem_planner", "kernels"))
    folder = root / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        _cannot_keep(root, error)
        return None
    return folder


def keep_on_disk(dispatcher: Any) -> None:
    """Give a Numba function its place in the cache, if there is a folder for that.

    Only Python may call the function: what compiled callers would need of it is not kept.
    """
    folder = cache_folder(Path(dispatcher.py_func.__code__.co_filename).parent)
    if folder is None:
        return
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher._cache = _Cache(dispatcher.py_func, folder)
    except RuntimeError as error:  # Numba could not make its subfolder
        _cannot_keep(folder.parent, error)
    finally:
        numba.config.CACHE_DIR = others


class _MachineCode(CompileResultCacheImpl):
    """Saves a function without its LLVM bitcode, which takes longer to load than all the rest.

    Numba keeps that for compiled callers. Otherwise it reads only the entry point's name there.
    """

    def reduce(self, compiled: Any) -> Any:
        (name, kind, (machine_code, _)), *rest = super().reduce(compiled)
        entry = compiled.fndesc.llvm_cpython_wrapper_name
        outline = binding.parse_assembly(f'define void @"{entry}"() {{ ret void }}').as_bitcode()
        return (name, kind, (machine_code, outline)), *rest


class _Cache(FunctionCache):
    """Numba's cache of one function, in checked files. A failure to save is only a warning."""

    _impl_class = _MachineCode

    def __init__(self, function: Any, folder: Path) -> None:
        super().__init__(function)
        self._folder = folder
        self._cache_file = _CheckedFiles(str(folder), self._impl.filename_base, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code, which needs only Numba's runtime.

        Numba's own method first sets up its whole compiler, which takes longer than loading does.
        A compilation still does that for itself.
        """
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _cannot_keep(self._folder.parent, error)


class _CheckedFiles(IndexDataCacheFile):
    """An index and its data files, each with a checksum. A file that fails it counts as missing.

    Numba trusts its files, and garbled machine code would crash or give wrong numbers.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # An index that was started afresh may name a file that still holds other types' code.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> dict[Any, str]:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: dict[Any, str]) -> None:
        self._save_data(self._index_name, overloads)

    def _load_data(self, name: str) -> Any:
        path = Path(self._data_path(name))
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(pickled).digest():
            _warn_once(f"Compiled kernels in {path.parent} are damaged. Compiling them again.")
            return None
        return pickle.loads(pickled)

    def _save_data(self, name: str, data: Any) -> None:
        pickled = self._dump(data)
        with self._open_for_write(self._data_path(name)) as stream:
            stream.write(hashlib.sha256(pickled).digest() + pickled)


def _cannot_keep(root: Path, error: Exception) -> None:
    cause = getattr(error, "strerror", None) or "no folder can be made there"
    _warn_once(
        f"Compiled kernels cannot be kept in {root}: {cause}. Every run will compile them again. "
        "Make room there, or set NUMBA_CACHE_DIR to another folder."
    )


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("riem_planner").warning(message)
