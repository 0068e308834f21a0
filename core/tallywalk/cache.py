"""Numba's cache of compiled code, made only a cache: whatever goes wrong with it costs time and nothing else."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching


class _Beside(caching.InTreeCacheLocator):
    """The cache that the install was built with. It need not be writable."""

    def ensure_cache_path(self) -> None:
        pass


class _BuiltImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_Beside,)  # type: ignore[assignment]


class _Keyed(caching.FunctionCache):
    """Machines that share a folder may give two entries one file, so each file holds its own key."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        stored = self._cache_file.load(key := self._index_key(sig, target_context.codegen()))
        return self._impl.rebuild(target_context, stored[1]) if stored and stored[0] == key else None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            self._impl.locator.ensure_cache_path()
            self._cache_file.save(key := self._index_key(sig, data.codegen), (key, self._impl.reduce(data)))


class _Built(_Keyed):
    _impl_class = _BuiltImpl  # type: ignore[assignment]


class OnlyACache(caching.NullCache):
    """It reads the first place that Numba can write to, and then the install's own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._places: list[_Keyed] = []
        for kind in (_Keyed, _Built):
            with suppress(RuntimeError, OSError):  # Numba's word for having no place
                self._places.append(kind(function))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for place in self._places:
            try:
                if (found := place.load_overload(sig, target_context)) is not None:
                    return found
            except Exception:  # unpickling a damaged file may raise anything
                with suppress(OSError):
                    place.flush()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for place in self._places[:1]:
            with suppress(Exception):  # the disk may be full, or the index damaged and read-only
                place.save_overload(sig, cres)
