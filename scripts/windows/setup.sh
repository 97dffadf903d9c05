# shellcheck shell=bash
# Windows' own Python, on Wine. Source it after ../setup.sh. docs/develop/platforms.md describes it.

WINE_PYTHON=$ROOT/build/windows/python

# The user's name is not ASCII, so neither is the home folder, nor the folder of any test.
# The mount manager is off, since it makes each stat take milliseconds.
# Python comes with Microsoft's own C runtime, which has functions that Wine's lacks.
on_wine() {
  env -u DISPLAY -u WAYLAND_DISPLAY -u PYTHONUTF8 -u PYTHONIOENCODING \
    WINEPREFIX="$CACHE/wine" WINEDEBUG=-all \
    WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,mountmgr.sys=;ucrtbase=native,builtin' \
    USER='Zoë 李' LC_ALL=C.UTF-8 "$@"
}

wine_python() {
  # Wine's services start apart, or they would hold the pipe open for as long as any test uses them.
  { on_wine wineserver --persistent=10 || true; on_wine wine cmd /c exit; } </dev/null &>/dev/null
  # Python refuses a terminal or a file as Wine passes them on, but takes a pipe.
  on_wine TMPDIR=/tmp WINEPATH="Z:$WINE_PYTHON;Z:$WINE_PYTHON/Library/bin;C:/git" \
    wine "$WINE_PYTHON/python.exe" "$@" </dev/null 2>&1 | cat
}

install_wine_prefix() {
  say "Setting up Wine, once per machine"
  local prefix=$CACHE/wine sources=$ROOT/scripts/windows
  rm -rf "$prefix"
  on_wine wineboot --init >/dev/null 2>&1
  on_wine wine winecfg -v win10
  # A crash must end the process, and not wait in a debugger's window.
  on_wine wine reg delete 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug' /f >/dev/null
  # PyInstaller collects nothing from the system's folder.
  local system=$prefix/drive_c/windows/system32
  mkdir "$prefix/drive_c/git"
  x86_64-w64-mingw32-gcc -shared -o "$system/bcryptprimitives.dll" "$sources/random.c"
  x86_64-w64-mingw32-gcc -municode -o "$prefix/drive_c/git/git.exe" "$sources/git.c"
  # Windows shares each drive as \\localhost\C$, which gives the tests a UNC path.
  mkdir -p "$prefix/dosdevices/unc/localhost"
  ln -s / "$prefix/dosdevices/unc/localhost/z\$"
  on_wine wineserver --wait
}

install_wine_python() {
  say "Installing Windows' Python and its packages"
  conda_create "$WINE_PYTHON" --platform win-64 "python=$BUNDLED_PYTHON"
  local install=("$UV" pip install --quiet --python "$ROOT/.venv" --link-mode copy)
  install+=(--target "$WINE_PYTHON/Lib/site-packages")
  "${install[@]}" --python-platform x86_64-pc-windows-msvc --python-version "$BUNDLED_PYTHON" \
    --only-binary :all: --require-hashes -r "$ROOT/requirements.lock"
  "${install[@]}" --no-deps --no-build-isolation --editable "$ROOT"
}

need_wine() {
  [[ $OSTYPE == linux* && $HOSTTYPE == x86_64 ]] || die "Wine is used only on Linux x64."
  need_micromamba "Windows' Python"
  need_python
  { have wine && have x86_64-w64-mingw32-gcc; } ||
    apt_install wine wine64 gcc-mingw-w64-x86-64-win32
  locked "$CACHE/wine.lock" unless_current "$CACHE/wine/.stamp" \
    "$(digest "$ROOT"/scripts/windows/*.c)" install_wine_prefix
  locked "$WINE_PYTHON.lock" unless_current "$WINE_PYTHON/.stamp" \
    "$BUNDLED_PYTHON $(python_packages_key)" install_wine_python
}
