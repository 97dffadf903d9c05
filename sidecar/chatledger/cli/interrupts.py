"""Raises KeyboardInterrupt for a signal, but never while a module is loading.

Commands load modules as they go. There Python can swallow the exception, turn it into another,
or end by the signal after it was handled.
"""

import _thread
import signal
import threading
from types import FrameType

_RETRY_SECONDS = 0.02


def interrupt_on(number: signal.Signals) -> None:
    """A signal that is ignored, as Ctrl+C is in a shell's background job, stays ignored."""
    if signal.getsignal(number) != signal.SIG_IGN:
        signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """If an import is under way anywhere up the stack, the signal is repeated a moment later."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    again = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number])
    again.daemon = True
    again.start()
