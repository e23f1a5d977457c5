#!/usr/bin/env bash
# Runs the demo and the tests on the oldest Python and libraries that pyproject.toml allows.
# Arguments go to pytest. MUDFLOW_LOWEST names a folder in which to keep the environment.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=${MUDFLOW_LOWEST:-$(mktemp -d)}
uv venv --quiet --allow-existing --python 3.11 "$environment"
install=(uv pip install --quiet --no-compile-bytecode --python "$environment")
"${install[@]}" --resolution lowest-direct --editable '.[app,anndata,dask]'

# The tests' own tools come on top. FlowKit asks for newer libraries, and has to do without.
uv pip freeze --quiet --exclude-editable --python "$environment" >"$environment/lowest.txt"
"${install[@]}" --override "$environment/lowest.txt" --group dev

# Numba's kernels are kept apart from those that its locked version compiled.
export NUMBA_CACHE_DIR=$environment/kernels
"$environment/bin/mudflow" demo -o "$environment/demo"
"$environment/bin/python" -m pytest "$@"
