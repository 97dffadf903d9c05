"""How long work shows its progress, and is cancelled.

The work names each `stage`, and reports how far it is. A front end runs the work inside an
`Observer`, which shows that and can cancel it. With no observer, nothing is shown. SQLite calls
`check` too, so even one long statement stops at a cancellation or at Ctrl+C.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

_SECONDS_BETWEEN_UPDATES = 0.1


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes the handlers that contain a bad file's errors."""


class _Stage:
    def __init__(self, title: str, total: int, unit: str) -> None:
        self.title, self.total, self.unit = title, total, unit
        self.done, self.began = 0, time.monotonic()

    def detail(self) -> str:
        if self.unit and self.total:
            return f", {min(self.done, self.total):,} of {self.total:,} {self.unit}"
        seconds = int(time.monotonic() - self.began)
        return f", {seconds} s" if seconds > 1 else ""


class Observer:
    """Follows the work that this thread does inside the `with` block."""

    def __init__(self, show: Callable[[str, int], None]) -> None:
        """`show` gets a message and a percentage. The message is empty once no stage is running."""
        self.stages: list[_Stage] = []
        self._show, self._due, self._cancelled = show, 0.0, False

    def __enter__(self) -> Self:
        self._token = _observer.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _observer.reset(self._token)

    def cancel(self) -> None:
        """Any thread may call it. The work raises `Cancelled` at its next report or check."""
        self._cancelled = True

    def check(self) -> None:
        if self._cancelled:
            self._cancelled = False  # It is raised once, so that the work can clean up.
            raise Cancelled
        if self.stages and time.monotonic() >= self._due:
            self.update()

    def update(self) -> None:
        self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES
        share = 0.0
        for each in reversed(self.stages):  # An inner stage is one step of the stage around it.
            share = min(1, (each.done + share) / each.total) if each.total else 0
        text = ": ".join(each.title for each in self.stages)
        self._show(text and text[0].upper() + text[1:] + self.stages[-1].detail(), int(100 * share))


_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def stage(title: str, total: int = 0, unit: str = "", if_cancelled: str = "") -> Iterator[None]:
    """`if_cancelled` tells the user what state a cancellation leaves things in."""
    observer, own = _observer.get(), _Stage(title, total, unit)
    try:
        if observer:
            observer.stages.append(own)
            observer.update()
            observer.check()
        yield
        if observer and own.total:
            own.done = own.total
            observer.update()
    except (Cancelled, KeyboardInterrupt) as stop:
        if if_cancelled:
            stop.add_note(if_cancelled)
        raise
    finally:
        if observer:
            observer.stages.remove(own)
            if not observer.stages:
                observer.update()


def report(done: int, total: int) -> None:
    """Says how far the innermost stage is."""
    if (observer := _observer.get()) and observer.stages:
        observer.stages[-1].done, observer.stages[-1].total = done, total
    check()


def advance(steps: int = 1) -> None:
    if (observer := _observer.get()) and observer.stages:
        observer.stages[-1].done += steps
    check()


def check() -> None:
    """Raises if the work was cancelled."""
    if observer := _observer.get():
        observer.check()


def is_observed() -> bool:
    return _observer.get() is not None


def describe(stop: BaseException) -> str:
    """What to tell the user after a cancellation."""
    return " ".join(["Cancelled.", *getattr(stop, "__notes__", [])[-1:]])
