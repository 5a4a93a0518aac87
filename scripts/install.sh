#!/usr/bin/env bash
# Builds .venv, or $VENV, from the pinned versions, on a Python where TFX installs if there is one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

# TFX 1.21, for Python 3.11, needs a recent glibc. Elsewhere only Python 3.10 has a TFX.
versions=(3.10 3.11 3.12 3.13) newer_pins=requirements/py311.txt
if has_recent_glibc; then
  versions=(3.11 3.10 3.12 3.13) newer_pins=requirements/py311-tfx.txt
fi
python=${PYTHON:-} venv=${VENV:-.venv}
for version in "${versions[@]}"; do
  [ -n "$python" ] || python=$(find_python $version) || true
done
if [ -z "$python" ]; then
  echo "error: worldstep needs Python 3.10 or later; install one, or set PYTHON" >&2
  exit 1
fi

"$UV" venv --quiet --clear --python "$python" "$venv"
install=("$UV" pip install --python "$venv/bin/python" --compile-bytecode)
case $("$venv/bin/python" -c "import sys; print(*sys.version_info[:2], sys.platform)") in
  "3 10 linux") "${install[@]}" --quiet -r requirements/py310-tfx.txt -e . ;;
  "3 11 linux") "${install[@]}" --quiet -r "$newer_pins" -e . ;;
  *) "${install[@]}" -e ".[dask,dev]" ;;  # no lock file fits, so pyproject.toml's pins decide
esac
echo "Installed worldstep in $venv, on $("$venv/bin/python" --version)."
