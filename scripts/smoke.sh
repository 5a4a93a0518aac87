#!/usr/bin/env bash
# Installs worldstep outside the checkout, as a user would, and trains and uses models.
#   scripts/smoke.sh [PYTHON_VERSION] [wheel|git] [EXTRA]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh
version=${1:-3.11} from=${2:-wheel} extra=${3:+[$3]}

python=$(find_python "$version") || { echo "error: no Python $version was found" >&2; exit 1; }
pins=$PWD/requirements/py${version/./}${3:+-tfx}.txt
[ -f "$pins" ] || pins=$PWD/requirements/py${version/./}-tfx.txt
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "$from" = git ]; then
  package="git+file://$PWD"
else
  "$UV" build --quiet --python "$python" --out-dir "$scratch/dist"  # the wheel, from the sdist
  package="file://$(echo "$scratch"/dist/*.whl)"
fi
cd "$scratch"
"$UV" venv --quiet --python "$python" env
"$UV" pip install --quiet --python env/bin/python --constraint "$pins" "worldstep$extra @ $package"

small=(--steps 20 --set data.train_limit=200 --set data.eval_limit=10)
env/bin/worldstep run gscan "${small[@]}"
env/bin/worldstep follow runs/gscan "walk to a red circle"
env/bin/worldstep run tangrams-t5 "${small[@]}"
env/bin/worldstep generate tangrams --out episodes --limit 3
test "$(env/bin/worldstep predict runs/tangrams-t5 episodes/dev.jsonl.gz | wc -l)" -eq 3
for name in alchemy scene tangrams gscan gscan-length reascan gscan-relations; do
  compgen -G "env/lib/*/site-packages/worldstep/models/weights/$name/variables/*.data-*" >/dev/null
done
env/bin/worldstep follow alchemy "pour the green one into the last beaker" "mix it" | grep "7:bbb"
test -s runs/gscan/report.html
test "$(env/bin/worldstep prompts episodes/dev.jsonl.gz --model any | wc -l)" -eq 15
env/bin/python -c "from worldstep.components.server.app import make_app; make_app([]).openapi()"
echo "The $from install works on Python $version."
