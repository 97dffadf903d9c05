"""Starts the browser and an editor in it, for the tests and the benchmarks."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from editor.profile import REMOTE_CONTROL, SCRIPTED_MODEL, Profile
from editor.server import NEWEST, EditorError, Server
from tests.editor.driver.rig import ROOT, Editor

VSIX = ROOT / "dist" / "chatledger.vsix"
SETTINGS = {
    "chat.editing.confirmEditRequestRemoval": False,
    "chat.editing.confirmEditRequestRetry": False,
    # Without a GPU, every frame of an animation is drawn on a core that the editor needs.
    "editor.cursorBlinking": "solid",
    "workbench.reduceMotion": "on",
}
NO_CHAT_VIEW = {"workbench.secondarySideBar.defaultVisibility": "hidden"}
"""With no chat on screen, the status bar always names the chat that it counts.

An empty Chat view loads at no fixed time, and turns the count to 0 if it loads after a turn came.
"""
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    if not path:
        raise EditorError("chromium is not on PATH. Run scripts/test.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def new_editor(
    browser,
    root,
    *,
    settings=None,
    files=None,
    trusted=True,
    empty_window=False,
    extensions=(VSIX,),
    model_groups=(),
    install=NEWEST,
):
    """An editor on a new profile, ready to `start`. Keep `root` short: a socket lives in it."""
    for extension in extensions:
        if not extension.exists():
            raise EditorError(f"{extension} is missing. Run scripts/build.")
    profile = Profile(root)
    profile.create({**SETTINGS, **(settings or {})}, files or {}, model_groups)
    server = Server(profile, workspace_trust=not trusted, install=install)
    server.install([SCRIPTED_MODEL, REMOTE_CONTROL, *extensions])
    try:
        with browser.new_context(
            viewport={"width": 1400, "height": 900},
            extra_http_headers={"Accept-Encoding": "identity"},  # The workbench is 19 MB.
        ) as context:
            yield Editor(server, context, None if empty_window else profile.project)
    finally:
        server.kill()
