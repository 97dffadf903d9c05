"""A wall clock that a test can set. Only this process sees it."""

import time

HOUR, DAY = 3_600_000, 86_400_000


class Clock:
    def __init__(self, monkeypatch):
        self._offset, real = 0, time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._offset * 10**6)

    def move(self, milliseconds):
        self._offset += milliseconds
