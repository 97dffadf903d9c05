import json
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import Error as PlaywrightError

from tests.editor.driver.extension import ID
from tests.editor.driver.launch import VSIX, chromium, new_editor
from tests.editor.driver.rig import Editor

# All that an earlier release leaves in the editor's state once its user has opted in.
EARLIER_RELEASE = {
    "package.json": json.dumps(
        {
            "name": "chatledger",
            "publisher": "chatledger",
            "version": "0.0.1",
            "engines": {"vscode": "^1.114.0"},
            "main": "extension.js",
            "activationEvents": ["onStartupFinished"],
        }
    ),
    "extension.js": """exports.activate = async ({ globalState }) => {
        await globalState.update("optedIn", true);
        await globalState.update("importOffered", true);
    };""",
}
EDITORS = pytest.StashKey[list[Editor]]()


# Playwright keeps an event loop running while it lives, which pytest-asyncio cannot share. So it
# lives for one module, and a module that uses it holds no async test.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def start_editor(browser, tmp_path_factory, request):
    """Start an editor on a new profile, with its project open. It ends with the test."""
    editors = request.node.stash[EDITORS] = []

    def start(**options):
        root = tmp_path_factory.mktemp("editor")
        editor = cleanup.enter_context(new_editor(browser, root, **options))
        editors.append(editor)
        editor.start()
        return editor

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def upgraded_editor(start_editor, tmp_path):
    """An editor whose user opted in with an earlier release, and then installed this one."""
    for name, text in EARLIER_RELEASE.items():
        (tmp_path / name).write_text(text)
    editor = start_editor(settings={"chatledger.enabled": True}, extensions=[tmp_path])
    editor.wait_for_extension(ID)
    editor.state_saved("importOffered")
    editor.stop()
    editor.server.install([VSIX])
    editor.start()
    return editor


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
