"""The code stays readable: it has no import cycle, and no crowded folder."""

import subprocess
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("chatledger", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # It raises for a cycle.


def test_no_folder_is_crowded():
    listed = subprocess.check_output(["git", "ls-files"], cwd=Path(__file__).parents[2], text=True)
    sizes = Counter(Path(name).parent.as_posix() for name in listed.splitlines())
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}
