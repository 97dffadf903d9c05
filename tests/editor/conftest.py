from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import Error as PlaywrightError

from tests.editor.driver.launch import chromium, new_editor
from tests.editor.driver.rig import Editor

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
