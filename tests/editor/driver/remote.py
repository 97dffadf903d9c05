"""The test's end of scripts/editor/remote-control."""

import json
import uuid

from tests.editor.waiting import until


class RemoteError(Exception):
    pass


class Remote:
    def __init__(self, home):
        self._mailboxes = home / "remote-control"
        self.pinned = None
        """The mailbox to use while a window that started later is open too."""

    def mailbox(self):
        """The folder of the window that started last, or None before the first."""
        return max(self._mailboxes.glob("*"), default=None)

    def send(self, operation, *args):
        """Start an operation and return the file that will answer it. A Path becomes a Uri."""
        file = (self.pinned or self.mailbox()) / uuid.uuid4().hex
        request = {"operation": operation, "args": args}
        file.write_text(json.dumps(request, default=lambda path: {"$file": path.as_posix()}))
        file.rename(file.with_suffix(".request"))
        return file.with_suffix(".response")

    def call(self, operation, *args):
        file = self.send(operation, *args)
        until(file.exists, f"an answer to {operation}{args}")
        response = json.loads(file.read_bytes())
        file.unlink()
        if "error" in response:
            raise RemoteError(response["error"])
        return response.get("value")
