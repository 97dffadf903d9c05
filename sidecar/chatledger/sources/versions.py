"""The versions of the readers. They are listed here so that opening a ledger loads no reader."""

READER_VERSIONS = {"claude-code": 2, "codex": 2, "copilot-cli": 2, "vscode": 2}
"""By the source's id. A reader that is not listed has version 1."""
