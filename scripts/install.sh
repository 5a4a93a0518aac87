#!/usr/bin/env bash
# Builds .venv from the pinned versions, on a Python where TFX installs if there is one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

python=${PYTHON:-}
for version in 3.10 3.11 3.12 3.13; do
  [ -n "$python" ] || python=$(find_python $version) || true
done
if [ -z "$python" ]; then
  echo "error: worldstep needs Python 3.10 (for TFX) or later; install one, or set PYTHON" >&2
  exit 1
fi

"$UV" venv --quiet --clear --python "$python" .venv
install=("$UV" pip install --python .venv/bin/python --compile-bytecode)
case $(.venv/bin/python -c "import sys; print(*sys.version_info[:2], sys.platform)") in
  "3 10 linux") "${install[@]}" --quiet -r requirements/py310-tfx.txt -e . ;;
  "3 11 linux") "${install[@]}" --quiet -r requirements/py311.txt -e . ;;
  *) "${install[@]}" -e ".[dev]" ;;  # no lock file fits, so pyproject.toml's pins decide
esac
echo "Installed worldstep in .venv, on $(.venv/bin/python --version)."
