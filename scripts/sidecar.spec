# PyInstaller recipe. Folder mode, because a single file would unpack itself at every start.
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

entry = Path(workpath, "entry.py")
entry.write_text("from chatledger.cli import main\n\nmain()\n")

left_out = ["chatledger.llamaindex", "chatledger.mcp", "chatledger.store.app_file"]

analysis = Analysis(
    [str(entry)],
    # Subcommands import their modules lazily, where the analysis cannot follow.
    hiddenimports=collect_submodules("chatledger", lambda name: name not in left_out, "raise"),
    datas=collect_data_files("chatledger") + copy_metadata("chatledger"),
    # Optional imports in our dependencies would pull these in from the development environment.
    excludes=[*left_out, *"_pytest hypothesis mypy numpy pytest rich setuptools tkinter".split()],
)
# An editable install records the builder's own path in this file.
datas = [item for item in analysis.datas if not item[0].endswith("direct_url.json")]
executable = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="chatledger")
COLLECT(executable, analysis.binaries, datas, name="chatledger")
