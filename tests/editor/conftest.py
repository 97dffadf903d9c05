import shutil
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright

from editor.profile import REMOTE_CONTROL, SCRIPTED_MODEL, Profile
from editor.server import Server
from tests.editor.rig import ROOT, Editor

VSIX = ROOT / "dist" / "chatledger.vsix"
SETTINGS = {
    "chat.editing.confirmEditRequestRemoval": False,
    "chat.editing.confirmEditRequestRetry": False,
}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
EDITORS = pytest.StashKey[list[Editor]]()


# Playwright keeps an event loop running while it lives, which pytest-asyncio cannot share. So it
# lives for one module, and a module that uses it holds no async test.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.fail("chromium is not on PATH. Run scripts/test.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def start_editor(browser, tmp_path_factory, request):
    """Start an editor on a new profile, with its project open. It ends with the test."""
    editors = request.node.stash[EDITORS] = []

    def start(*, settings=None, files=None, trusted=True, empty_window=False, extensions=(VSIX,)):
        for extension in extensions:
            if not extension.exists():
                pytest.fail(f"{extension} is missing. Run scripts/build.")
        # A short name, because the server's socket lives in here and such paths are limited.
        profile = Profile(tmp_path_factory.mktemp("editor"))
        profile.create({**SETTINGS, **(settings or {})}, files or {})
        server = Server(profile, workspace_trust=not trusted)
        server.install([SCRIPTED_MODEL, REMOTE_CONTROL, *extensions])
        cleanup.callback(server.kill)
        context = cleanup.enter_context(
            browser.new_context(viewport={"width": 1400, "height": 900})
        )
        editor = Editor(server, context, None if empty_window else profile.project)
        editors.append(editor)
        editor.start()
        return editor

    with ExitStack() as cleanup:
        yield start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for number, editor in enumerate(item.stash.get(EDITORS, [])):
            with suppress(PlaywrightError):
                file = editor.screenshot(f"failed-{item.name}-{number}")
                report.sections.append(
                    ("editor", f"screenshot {file}\nstate {editor.profile.root}")
                )
    return report
