# PyInstaller recipe. Folder mode, because a single file would unpack itself at every start.
import subprocess
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import notices

entry = Path(workpath, "entry.py")
entry.write_text("from chatledger.__main__ import main\nmain()\n")

left_out = ["chatledger.cli.rendering", "chatledger.llamaindex", "chatledger.mcp"]
# Optional imports in our dependencies would pull these in.
unused = """
    _pytest anyio hypothesis mypy numpy pytest rich setuptools
    _bz2 _lzma _sqlite3 bz2 curses doctest lzma pdb pydoc readline sqlite3 tkinter unittest xmlrpc
""".split()
# zstandard has a second backend of 12 MB, which only PyPy loads.
unused += ["zstandard._cffi", "zstandard.backend_cffi"]

analysis = Analysis(
    [str(entry)],
    # Subcommands import their modules lazily, where the analysis cannot follow.
    hiddenimports=collect_submodules("chatledger", lambda name: name not in left_out, "raise")
    + collect_submodules("psycopg_binary"),
    datas=collect_data_files("chatledger") + copy_metadata("chatledger"),
    excludes=left_out + unused,
    # The LGPL asks that a user can replace it.
    module_collection_mode={"psycopg": "py", "psycopg_binary": "py"},
)
datas = [
    (name, source, kind)
    for name, source, kind in analysis.datas
    # An editable install records the builder's own path in this file.
    if not name.endswith("direct_url.json")
    # A VSIX would hold each link as a copy, and on Linux a wheel finds its libraries without them.
    and not (kind == "SYMLINK" and sys.platform == "linux")
]
# Every Linux with VS Code has these two, and the builder's copies would need the builder's glibc.
binaries = [each for each in analysis.binaries if not each[0].startswith(("libgcc_s.", "libstdc++."))]
executable = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="chatledger")
COLLECT(executable, binaries, datas, name="chatledger")

if sys.platform == "linux":
    # Only CPython's own files: strip can break the patched libraries of a wheel.
    inside = Path(DISTPATH, "chatledger", "_internal")
    own = [*inside.glob("libpython*"), *inside.glob("**/lib-dynload/*.so")]
    subprocess.run(["strip", "--strip-debug", *own], check=True)

bundled = [*analysis.scripts, *analysis.pure, *binaries, *datas]
notices.write(
    Path(DISTPATH, "notices.txt"),
    [source for _, source, kind in bundled if source and kind != "SYMLINK"],
)
