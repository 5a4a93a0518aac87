#!/usr/bin/env bash
# Puts in .tools what the slow tests of language models use: Inspect, llama.cpp and SmolLM2.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

# Inspect cannot share an environment with TFX.
if [ ! -x .tools/inspect/bin/inspect ]; then
  "$UV" venv --quiet --clear --python "$(find_python 3.11 || echo .venv/bin/python)" .tools/inspect
  "$UV" pip install --quiet --python .tools/inspect/bin/python -r requirements/inspect.txt
fi
if [ ! -x .tools/llama/bin/llama-server ]; then
  if ! command -v micromamba >/dev/null; then
    echo "SKIPPED: llama.cpp was not installed, as this machine has no micromamba." >&2
    exit 0
  fi
  micromamba create --quiet --yes --prefix "$PWD/.tools/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -s .tools/smollm2.gguf ]; then
  .venv/bin/python scripts/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct .tools/whole.gguf
  # conda-forge's build decodes 8-bit weights three times as fast.
  .tools/llama/bin/llama-quantize .tools/whole.gguf .tools/partial.gguf Q8_0 >/dev/null 2>&1
  mv .tools/partial.gguf .tools/smollm2.gguf && rm .tools/whole.gguf
fi
