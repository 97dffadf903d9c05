# shellcheck shell=bash
# Sourced by the other scripts. Each need_* function installs one thing from locked versions, and
# returns at once when it is already there.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the clone, because the editor takes minutes to compile. editor/server.py looks here too.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/chatledger-build
UV_VERSION=0.13.15
# The Python inside every VSIX. The workflows name it too.
BUNDLED_PYTHON=3.11
case $OSTYPE in
  msys* | cygwin*) BIN=Scripts ;;
  *) BIN=bin ;;
esac
VENV_BIN=$ROOT/.venv/$BIN
UV=$CACHE/uv/$BIN/uv
# Containers often set it. Each of the tests' many processes would then compile all it imports.
unset PYTHONDONTWRITEBYTECODE

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

find_python() {
  local name names=(python3 python3.14 python3.13 python3.12 python3.11 python)
  local ask='import sys; assert sys.version_info >= (3, 11); print(sys._base_executable, end="")'
  [[ -z ${PYTHON_FOUND-} ]] || return 0
  # On Windows, python3 is a link that can make no virtual environment, or opens the Store.
  [[ $BIN == bin ]] || names=(python py)
  for name in "${names[@]}"; do
    PYTHON=$("$name" -c "$ask" 2>/dev/null) && PYTHON_FOUND=1 && return
  done
  die "Python 3.11 or later is needed, and none is on PATH."
}

# locked FILE COMMAND...: runs the command while no other script holds FILE.
# macOS has no flock(1), so Python locks the shell's descriptor. Windows goes without.
locked() {
  find_python
  mkdir -p "$(dirname "$1")"
  (
    [[ $BIN == Scripts ]] || "$PYTHON" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    "${@:2}" 9>&-
  ) 9>"$1"
}

# unless_current STAMP KEY COMMAND...: runs the command unless it last succeeded with this key.
unless_current() {
  [[ -f $1 && $(<"$1") == "$2" ]] && return
  rm -f "$1"
  "${@:3}"
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "$2" >"$1"
}

digest() { cat "$@" | cksum; }

install_uv() {
  say "Installing uv $UV_VERSION"
  "$PYTHON" -m venv --clear "$CACHE/uv" ||
    die "Python cannot create a virtual environment. On Debian or Ubuntu, install python3-venv."
  "$CACHE/uv/$BIN/python" -m pip install --quiet --disable-pip-version-check "uv==$UV_VERSION"
}

need_uv() { locked "$CACHE/uv.lock" unless_current "$CACHE/uv/.stamp" "$UV_VERSION" install_uv; }

install_python_packages() {
  say "Installing Python packages into .venv"
  local venv=$ROOT/.venv
  [[ -x $VENV_BIN/python ]] || "$UV" venv --quiet --clear --python "$PYTHON" "$venv"
  "$UV" pip install --quiet --python "$venv" --require-hashes -r "$ROOT/requirements.lock" \
    --link-mode copy # NLTK refuses its data behind hard links.
  "$UV" pip install --quiet --python "$venv" --no-deps --no-build-isolation --editable "$ROOT"
}

# It holds the path because an editable install breaks when the clone moves.
python_packages_key() { echo "$ROOT $(digest "$ROOT/requirements.lock" "$ROOT/pyproject.toml")"; }

need_python() {
  need_uv
  locked "$ROOT/build/venv.lock" unless_current "$ROOT/.venv/.stamp" "$(python_packages_key)" \
    install_python_packages
}

node_major() { node -p 'parseInt(process.versions.node)' 2>/dev/null || echo 0; }

need_micromamba() {
  have micromamba || die "$1 is needed, and micromamba would fetch it from conda-forge.
It is one file to put on PATH: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# conda_create PREFIX ARGUMENT...: one at a time, since all share the folder of packages.
conda_create() {
  rm -rf "$1"
  locked "$CACHE/conda.lock" micromamba create --quiet --yes --root-prefix "$CACHE/conda" \
    --override-channels -c conda-forge --prefix "$@"
}

install_from_conda() {
  need_micromamba "$3"
  say "Installing $2 from conda-forge"
  conda_create "$CACHE/$1" "$2"
}

# from_conda FOLDER PACKAGE DESCRIPTION
from_conda() {
  locked "$CACHE/$1.lock" unless_current "$CACHE/$1/.stamp" "$2" install_from_conda "$@"
}

use_cached_node() {
  from_conda node nodejs=24 "$1 on PATH"
  export PATH=$CACHE/node/bin:$PATH
}

need_node() { (($(node_major) >= 20)) || use_cached_node "Node.js 20 or later"; }

# code-server accepts no other major version.
need_node_24() { (($(node_major) == 24)) || use_cached_node "Node.js 24"; }

install_extension_packages() {
  say "Installing the extension's packages"
  (cd "$ROOT/extension" && npm ci --no-audit --no-fund --loglevel=error)
}

need_extension_packages() {
  need_node
  locked "$ROOT/build/npm.lock" unless_current "$ROOT/extension/node_modules/.stamp" \
    "$(digest "$ROOT/extension/package-lock.json")" install_extension_packages
}

apt_install() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ! have apt-get || { ((EUID != 0)) && ! have sudo; }; then
    die "Install these packages, or your system's equivalents, and run this again: $*"
  fi
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  say "Installing with apt: $*"
  locked "$CACHE/apt.lock" "${as_root[@]}" apt-get -qq update
  locked "$CACHE/apt.lock" "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends "$@" >/dev/null
}

need_chromium() { have chromium || apt_install chromium fonts-dejavu-core; }

need_actionlint() {
  have actionlint && return
  from_conda actionlint actionlint=1.7.12 "actionlint on PATH"
  export PATH=$PATH:$CACHE/actionlint/bin
}

# The VS Code that extension/package.json names as the oldest. This build needs no compiler.
need_oldest_editor() { from_conda oldest-editor code-server=4.114.0 "code-server 4.114"; }

need_strace() { have strace || apt_install strace; }

# Debian keeps the server's programs off PATH. bench/fixtures/postgres.py looks there too.
need_postgres() {
  have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql
}

need_pgbouncer() { have pgbouncer || [[ -x /usr/sbin/pgbouncer ]] || apt_install pgbouncer; }

need_compiler() {
  [[ $OSTYPE == linux* ]] || return 0
  { have g++ && have make && have pkg-config && pkg-config --exists krb5; } ||
    apt_install g++ make pkg-config libkrb5-dev
}

install_editor() {
  need_compiler
  say "Installing code-server, once per machine (it compiles for a few minutes)"
  local node prefix log=$CACHE/editor.log
  node=$(node -p process.execPath)
  prefix=${node%/bin/node}
  mkdir -p "$CACHE/editor"
  cd "$CACHE/editor" || exit
  cp "$ROOT"/scripts/editor/{.npmrc,package.json,package-lock.json} .
  # Local headers spare node-gyp a download. conda-forge keeps libuv's outside include/node.
  [[ ! -d $prefix/include/node ]] || export npm_config_nodedir=$prefix CPATH=$prefix/include
  JOBS=max npm ci --foreground-scripts --no-audit --no-fund >"$log" 2>&1 ||
    { tail -n 30 "$log" >&2; die "code-server did not install. The whole log is in $log."; }
}

need_editor() {
  need_node_24
  locked "$CACHE/editor.lock" unless_current "$CACHE/editor/.stamp" \
    "$(digest "$ROOT/scripts/editor/package-lock.json")" install_editor
  # The launcher follows this link, so it needs no particular Node.js on PATH.
  local node
  node=$(node -p process.execPath)
  [[ $CACHE/editor/node -ef $node ]] || ln -sf "$node" "$CACHE/editor/node"
}

install_copilot() {
  say "Installing Copilot CLI, once per machine"
  mkdir -p "$CACHE/copilot"
  cd "$CACHE/copilot" || exit
  cp "$ROOT"/scripts/editor/copilot/{.npmrc,package.json,package-lock.json} .
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
}

# The editor tests run this copy on a scripted model. tests/editor/driver/copilot.py looks here too.
need_copilot() {
  need_node
  locked "$CACHE/copilot.lock" unless_current "$CACHE/copilot/.stamp" \
    "$(digest "$ROOT/scripts/editor/copilot/package-lock.json")" install_copilot
}
