# Sourced by the other scripts. It needs only a Python with pip, and installs into .venv* folders.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
uv=$root/.venv-uv/bin/uv
# uv installs no bytecode, so without this every start would compile every import again.
unset PYTHONDONTWRITEBYTECODE

# Outside the checkout, because pyenv obeys .python-version, and its 3.14 may not be installed.
[ -x "$uv" ] || (
  cd /
  "$(command -v python3 || command -v python)" -m venv "$root/.venv-uv"
  "$root/.venv-uv/bin/python" -m pip install --quiet uv
)

# make_environment FOLDER PYTHON REQUIREMENT...: uv finds that Python, or else downloads it.
make_environment() {
  local folder=$1 python=$2
  shift 2
  [ "$folder/installed" -nt "$root/setup.py" ] && return
  echo "Installing snip-jax into $folder. This happens once." >&2
  "$uv" venv --quiet --no-project --allow-existing --python "$python" "$folder"
  "$uv" pip install --quiet --python "$folder" "$@"
  touch "$folder/installed"
}
