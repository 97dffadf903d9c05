"""The manual's examples run as written, in a folder that holds the example chats."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These install, measure or need a server, and the tests in install/ and mirror/ stand for them.
NOT_OFFLINE = re.compile(
    r"^(scripts/|pip install |\S*python -m bench|.*\| psql ).*\n", re.MULTILINE
)


def examples(language):
    found = [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
        if (code := NOT_OFFLINE.sub("", block)) and "FROM chatledger." not in code
    ]
    assert found
    return found


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("code", examples("sh"))
def test_a_shell_example_succeeds(code):
    subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True, input=b"")


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_prints_something(code):
    assert subprocess.check_output([sys.executable, "-c", code]).strip()


@pytest.mark.parametrize("code", examples("sql"))
def test_a_query_finds_rows(code, cli, db):
    cli("import", "examples/chats")
    with closing(sqlite3.connect(db)) as ledger:
        assert ledger.execute(code).fetchall()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
