"""What Windows needs beyond the standard library. There, an open file can keep other programs out.

Every function also works on other systems, where no file is ever held.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

HELD = "another program has it open"

_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION = 5, 32, 33
_READ, _WRITE = 0x80000000, 0x40000000
_SHARE_ALL, _OPEN_EXISTING, _DRIVE_REMOTE = 7, 3, 4
_PAUSES = (0.01, 0.05, 0.2, 0.7)

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.argtypes = (LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
    _kernel.CreateFileW.restype = HANDLE

    def _open(path: str | Path, flags: int) -> int:
        name, access = os.fspath(path), _READ | (_WRITE if flags & os.O_RDWR else 0)
        if "\0" in name:
            raise ValueError("embedded null character")
        handle = _kernel.CreateFileW(name, access, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
        if handle == HANDLE(-1).value:
            error = OSError(None, "", name, ctypes.get_last_error())
            error.strerror = os.strerror(error.errno or 0)  # The words that `open` would give.
            raise error
        return msvcrt.open_osfhandle(handle, flags)

    def is_network_path(path: Path) -> bool:
        drive = path.drive.removeprefix("\\\\?\\")
        return drive[1:] != ":" or bool(_kernel.GetDriveTypeW(f"{drive}\\") == _DRIVE_REMOTE)

else:
    _open = os.open


def open_shared(path: str | Path, buffering: int = -1) -> BinaryIO:
    """Opens another program's file for reading. Python's own way would stop it deleting the file."""
    return open(path, "rb", buffering, opener=_open)


def input_is_a_terminal() -> bool:
    """Windows calls its null device a terminal too, so there only a console counts."""
    is_terminal = sys.stdin.isatty()
    if sys.platform == "win32" and is_terminal:
        handle = HANDLE(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(_kernel.GetConsoleMode(handle, ctypes.byref(DWORD())))
    return is_terminal


def is_held_error(error: BaseException) -> bool:
    return getattr(error, "winerror", None) in (_SHARING_VIOLATION, _LOCK_VIOLATION)


def is_held(path: str | Path, for_writing: bool = True) -> bool:
    """Whether another program keeps others from a file. Neither SQLite nor `open` tells."""
    if sys.platform == "win32":  # Elsewhere, closing a file would drop this process's locks on it.
        try:
            os.close(_open(path, os.O_RDWR if for_writing else os.O_RDONLY))
        except OSError as error:
            return is_held_error(error)
    return False


def cause(error: OSError) -> str:
    return HELD if is_held_error(error) else error.strerror or "unknown error"


def replace(source: Path, target: Path) -> None:
    def attempt() -> None:
        try:
            source.replace(target)
        except OSError as error:
            # Windows says "access denied" for a target that is open, as for one that is read-only.
            if getattr(error, "winerror", None) == _ACCESS_DENIED and os.access(target, os.W_OK):
                raise OSError(None, HELD, str(target), _SHARING_VIOLATION) from error
            raise

    _patiently(attempt)


def remove(path: Path) -> None:
    """A file that is already gone is no error."""
    _patiently(lambda: path.unlink(missing_ok=True))


def _patiently(action: Callable[[], None]) -> None:
    """Waits a second for a virus scanner or an indexer, which open each new file for a moment."""
    for pause in _PAUSES:
        try:
            return action()
        except OSError as error:
            if not is_held_error(error):
                raise
        time.sleep(pause)
    return action()
