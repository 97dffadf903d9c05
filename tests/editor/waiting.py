"""Polling with a deadline that a loaded machine can meet."""

import time

PATIENCE = 90


def until(condition, what, timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}")
        time.sleep(0.1)
    return value
