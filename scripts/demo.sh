#!/usr/bin/env bash
# Installs corate in .venv, and prints recommendations for the bundled critics table.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/uv.sh run --no-dev --extra all corate recommend --ratings examples/critics.csv --out out/demo
.venv/bin/corate show out/demo --user Toby
