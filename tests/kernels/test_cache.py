"""Whatever happens to the cache of compiled code, the answer stands."""

import importlib.util
import shutil
import tempfile

import pytest
from numba import config
from numba.core.caching import IndexDataCacheFile

SOURCE = "from tallywalk.jit import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls a kernel as a new process would, and says whether it had to be compiled."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))

    def compiles(value=21):
        found = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        monkeypatch.setitem(importlib.sys.modules, "doubling", module := importlib.util.module_from_spec(found))
        found.loader.exec_module(module)
        assert (answer := module.twice(value)) == 2 * value and type(answer) is type(value)
        return not module.twice._cache_hits

    return compiles


def refuse(*_, **__):
    raise OSError("no room, or no right to write")


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_file_is_replaced(run, tmp_path, ending):
    assert run() and not run()
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(path.read_bytes()[:40])
    assert run() and not run()


def test_a_full_disk_loses_no_answer(run, monkeypatch):
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert run() and run()


def test_a_read_only_install_with_no_home_uses_the_cache_that_it_was_built_with(run, monkeypatch):
    assert run()
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how Numba tries a folder
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert not run() and run(1.5)


def test_a_file_that_another_machine_took_for_another_entry_is_not_used(run, tmp_path):
    assert run(21) and run(1.5)
    first, second = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(first, second)
    assert run(1.5)
