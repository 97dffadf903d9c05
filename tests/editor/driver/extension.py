"""Chat Ledger as its user meets it: in the editor, and in the file that it writes."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from playwright.sync_api import expect

from tests.editor.waiting import until

ID = "chatledger.chatledger"


class Extension:
    def __init__(self, editor):
        self._editor = editor
        self.status = editor.status_item(f"{ID}.status")
        self.history = editor.page.get_by_role("tree", name="History").get_by_role("treeitem")

    def run(self, title):
        self._editor.palette(f"Chat Ledger: {title}")

    def toggle(self):
        self.run("Persist chat history (SQLite)")

    def menu(self, label):
        # A tooltip under the resting mouse can cover the item.
        self._editor.page.mouse.move(0, 0)
        self.status.click()
        self._editor.pick(label)

    def shows(self, text):
        expect(self.status).to_have_text(re.compile(rf"Ledger: {text}\s*$"))

    def tooltip(self):
        self._editor.page.mouse.move(0, 0)
        self.status.hover()
        return self._editor.page.locator(".monaco-hover", has_text="In all:")

    def titles(self):
        return sorted(chat["title"] for chat in json.loads(self.cli("list", "--json")))

    def api(self, method, *args):
        return self._editor.call_api(ID, method, *args)

    def traces(self):
        """Its processes, the ledger's folder, and any storage or log of its own."""
        profile = self._editor.profile
        return [
            *self._editor.sidecars(),
            *profile.root.glob(profile.ledger.parent.name),
            *profile.home.rglob("*chatledger*"),
            *profile.user_data.rglob(ID),
        ]

    def log(self):
        return "".join(
            file.read_text() for file in self._editor.profile.user_data.rglob(f"{ID}/*.log")
        )

    def rows(self, view):
        with closing(sqlite3.connect(f"{self._editor.ledger.as_uri()}?mode=ro", uri=True)) as db:
            return db.execute(f"SELECT count(*) FROM {view}").fetchone()[0]

    def bytes(self):
        """All files in the ledger's folder. The write-ahead log comes and goes."""
        found = []
        for file in self._editor.ledger.parent.rglob("*"):
            with suppress(FileNotFoundError, IsADirectoryError):
                found.append(file.read_bytes())
        return b"".join(found)

    def cli(self, *args):
        return subprocess.run(
            [Path(sys.executable).with_name("chatledger"), *args],
            env={**os.environ, "CHATLEDGER_DB": str(self._editor.ledger)},
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def conversations(self):
        return json.loads(self.cli("export", "--all", "--format", "json"))["conversations"]

    def turns(self):
        return [turn for chat in self.conversations() for turn in chat["turns"]]

    def prompts(self):
        return [turn["prompt"] for turn in self.turns()]

    def stored_whole(self):
        """Wait for a full account of the latest turn. One that is replaced sooner stays partial."""

        def whole():
            turn = self.turns()[-1]
            return turn.get("state", "done") == "done" and not turn.get("partial")

        until(whole, "a full account of the latest turn")

    def stored(self, text):
        until(lambda: text.encode() in self.bytes(), f"the ledger to hold {text!r}")
