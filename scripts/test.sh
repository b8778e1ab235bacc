#!/usr/bin/env bash
# Sets up what is missing, and runs the tests. Arguments go to pytest.
set -eo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/setup.sh
source ".venv${VERSIONS:+-$VERSIONS}/bin/activate"
unset PYTHONDONTWRITEBYTECODE  # setup.sh compiles nothing, so every Spark worker would compile pandas anew
exec pytest "$@"
