"""A handle opens its file on first use, so it can be pickled and can survive a fork."""

import os
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

AnyPath = str | os.PathLike[str]


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)

_handles = WeakValueDictionary[tuple[object, Path], "Handle[Any]"]()
_lock = threading.RLock()
_state = threading.Condition(_lock)
_forking = False


class Handle(Generic[T]):
    def __init__(self, opener: Callable[[Path], T], path: Path) -> None:
        self.path, self._opener = path, opener
        self._opened: T | None = None
        self._opening = threading.Lock()
        self._users = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return shared, (self._opener, self.path)

    def __enter__(self) -> T:
        with _lock:
            while _forking:
                _state.wait()
            self._users += 1
        try:
            return self._opened or self._open()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        with _lock:
            self._users -= 1
            _state.notify_all()

    def _open(self) -> T:
        with self._opening:
            self._opened = self._opened or self._opener(self.path)
            return self._opened

    def close(self) -> None:
        """Waits for the calls under way. A later call opens the file again."""
        with _lock:
            _state.wait_for(lambda: not self._users)
            opened, self._opened = self._opened, None
            if opened:
                opened.close()


def shared(opener: Callable[[Path], T], path: AnyPath) -> Handle[T]:
    """One handle for each file, however many objects use it."""
    whole = Path(path).expanduser().absolute()
    return _handles.setdefault((opener, whole), Handle(opener, whole))


def _before_fork() -> None:
    """Closes every file. A child would assume that it held its parent's SQLite locks, and lose writes."""
    global _forking
    _lock.acquire()
    _forking = True
    for handle in list(_handles.values()):
        handle.close()


def _in_parent() -> None:
    global _forking
    _forking = False
    _state.notify_all()
    _lock.release()


def _in_child() -> None:
    global _forking, _lock, _state
    _forking, _lock = False, threading.RLock()
    _state = threading.Condition(_lock)


if hasattr(os, "register_at_fork"):
    # Hooks run in reverse order. Import these first, since their hooks take locks that our calls need.
    for _module in ("concurrent.futures.thread", "filelock", "logging"):
        import_module(_module)
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
