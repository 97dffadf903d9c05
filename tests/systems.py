"""What some systems lack. A test is skipped only for that, and never because it fails."""

import os
import sys
from contextlib import suppress

import pytest

ON_WINDOWS = sys.platform == "win32"


def not_on_windows(reason):
    return pytest.mark.skipif(ON_WINDOWS, reason=reason)


def only_on_windows(reason):
    return pytest.mark.skipif(not ON_WINDOWS, reason=reason)


def as_stored(folder):
    """A workspace's path as the ledger spells it: on Windows, with slashes and a small drive letter."""
    return folder.drive.lower() + folder.as_posix().removeprefix(folder.drive)


def symlink(link, target):
    """Makes the link, or skips the test."""
    with suppress(*[OSError] * ON_WINDOWS):
        link.symlink_to(target, os.path.isdir(target))  # noqa: PTH112
    if not link.is_symlink():
        pytest.skip("Windows makes a symlink only with a privilege, and Wine makes none")
    return link
