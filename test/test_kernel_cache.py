"""The cache of compiled kernels, on a damaged or a full disk."""

import errno
import importlib.util
import pickle
import resource
from pathlib import Path

import numba
import pytest
from llvmlite.binding import parse_bitcode

from riem_planner import kernel_cache
from riem_planner.compiler import within_kernels

SOURCE = """
from riem_planner.compiler import compiled

@compiled
def triple(x):
    return 3 * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Loads a kernel afresh, as a new process would. Tells whether it had to be compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "tiny.py").write_text(SOURCE)

    def compiles(value=14):
        spec = importlib.util.spec_from_file_location("tiny", source)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        compiles.module = module
        assert module.triple(value) == 3 * value
        return not module.triple.typed.stats.cache_hits

    return compiles


def test_a_kernel_is_kept_as_machine_code_alone(run, tmp_path):
    """Its bitcode would be slow to load. A compiled caller gets a copy, and so needs none."""
    assert [run(), run()] == [True, False]
    (kept,) = tmp_path.rglob("*.nbc")
    _, ((_, _, (_, bitcode)), *_) = pickle.loads(kept.read_bytes()[32:])
    assert "mul" not in str(parse_bitcode(bitcode))
    inner = within_kernels(run.module.triple)
    assert numba.njit(lambda x: inner(x) + 1)(5) == 16


def test_a_link_to_the_sources_shares_their_cache(run, tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path)
    assert kernel_cache.cache_folder(link) == kernel_cache.cache_folder(tmp_path)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-9], flipped], ids=["empty", "cut", "bit"]
)
def test_a_damaged_file_is_compiled_again_once(run, tmp_path, caplog, suffix, damage):
    assert run()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [True, False]
    assert caplog.text.count("are damaged") == 1


def test_an_index_never_leads_to_the_code_for_other_types(run, tmp_path):
    run(14)
    (data,), (index,) = tmp_path.rglob("*.nbc"), tmp_path.rglob("*.nbi")
    for_integers = data.read_bytes()
    index.unlink()
    run(0.5)
    data.write_bytes(for_integers)
    assert run(0.5)


def test_a_full_disk_is_named_and_costs_only_the_cache(run, tmp_path, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        compiled = [run(), run()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert compiled == [True, True]
    assert caplog.text.count(f"cannot be kept in {tmp_path / 'cache'}: File too large") == 1
    assert not list(tmp_path.rglob("*.tmp.*"))
    assert [run(), run()] == [True, False]


def test_a_folder_that_cannot_be_made_is_named(run, tmp_path, caplog, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", full)
    assert run()
    assert kernel_cache.cache_folder(tmp_path) is None
    assert f"{tmp_path / 'cache'}: No space left on device" in caplog.text


def test_an_edit_of_the_kernels_that_a_folder_calls_gives_it_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    inner, outer = tmp_path / "clouds" / "kernel", tmp_path / "kernel"
    inner.mkdir(parents=True)
    outer.mkdir()
    folders = set()
    for text in ("a = 1", "a = 2"):
        (outer / "vectors.py").write_text(text)
        folders.add(kernel_cache.cache_folder.__wrapped__(inner))
    assert len(folders) == 2
