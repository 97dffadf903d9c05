import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
RUNS = {
    "python_api.py": ["It is noon.", "4 turns are stored"],
    "drafts.py": ["'A start.'", "'A start. And more.'"],
    "mcp_client.py": ["'originalContent': 'Cache every query.'"],
    "react_agent.py": [
        "Ingested 1 nodes. Remembered 0 messages.\n",
        "Ingested 0 nodes. Remembered 2 messages.\n",
    ],
}


@pytest.mark.parametrize("name", [path.name for path in sorted(EXAMPLES.glob("*.py"))])
def test_an_example_runs_and_carries_on(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_SQLITE_PATH", str(tmp_path / "drafts.db"))
    for expected in RUNS[name]:
        said = subprocess.check_output([sys.executable, EXAMPLES / name], cwd=tmp_path, text=True)
        assert expected in said
        assert name != "react_agent.py" or "The ferry leaves at nine." in said
