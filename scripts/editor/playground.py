"""`scripts/start --browser`: runs an editor with the given VSIX until interrupted."""

import signal
import sys
import tempfile
import time
from pathlib import Path

from editor.profile import SCRIPTED_MODEL, Profile
from editor.server import EditorError, Server

EXAMPLE_PROJECT = {
    "README.md": "# Uploader\n\nSends reports to a server that is sometimes busy.\n",
    "retry.py": """\
import time


def retry(call, attempts=3):
    for attempt in range(attempts):
        try:
            return call()
        except TimeoutError:
            time.sleep(1)
""",
}

INSTRUCTIONS = """
  Open      {url}
  Password  {password}

  1. Press F1 and run "Chat Ledger: Persist chat history (SQLite)".
  2. Chat. The model is scripted, and knows these:
       Explain retry.py    Add backoff    Write a test    Look up the timeout
  3. Click the ledger's item in the status bar to replay or export the chat.

Ctrl-C stops the editor and deletes all of it, the ledger too ({ledger}).
"""

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(profile: Profile, vsix: Path) -> None:
    profile.create({"scriptedModel.openChatOnStartup": True}, EXAMPLE_PROJECT)
    server = Server(profile)
    try:
        server.install([SCRIPTED_MODEL, vsix])
        server.start()
        url = server.url(profile.project)
        print(
            INSTRUCTIONS.format(url=url, password=server.password, ledger=profile.ledger),
            flush=True,
        )
        while server.running:
            time.sleep(0.5)
        raise EditorError("code-server stopped unexpectedly.")
    finally:
        # A second Ctrl-C must not cut the clean-up short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        server.stop()


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="chatledger-") as folder:
            serve(Profile(Path(folder)), Path(sys.argv[1]))
    except KeyboardInterrupt:
        print("\nStopped and deleted.")
    except EditorError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
