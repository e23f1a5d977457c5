from numba.core import caching

from mudflow.cli import display
from mudflow.core.compiled import is_kept, kernel


def double(number):
    return 2 * number


def test_a_read_only_install_compiles_for_each_run_and_says_so(monkeypatch, capsys):
    assert is_kept(kernel(double))

    def read_only(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    monkeypatch.setattr(display, "_compiling_unsaid", display.threading.Lock())
    with display.working():
        assert kernel(double)(4) == 8
    assert "set NUMBA_CACHE_DIR" in capsys.readouterr().err
