#!/usr/bin/env bash
# Pack corate and its locked dependencies into an archive for a cluster's nodes.
#
#     scripts/pack_env.sh [ARCHIVE] [PYTHON] [EXTRA]...
#
# The archive holds no interpreter: every node needs PYTHON at the path that it has here.
# It has the extras mapreduce, postgres and redis, and any others that are named.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
archive=${1:-corate-env.tar.gz}
python=$(realpath -s "$(command -v "${2:-python3}")")
extras=(mapreduce postgres redis "${@:3}")
uv=$project/scripts/uv.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$uv" venv --quiet --relocatable --no-project --python "$python" "$work/env"
# Spark brings its own pyspark and Java, and only `corate report` draws charts.
"$uv" export --quiet --frozen --project "$project" --no-default-groups --no-emit-project \
    "${extras[@]/#/--extra=}" --prune plotly --output-file "$work/requirements.txt"
"$uv" build --quiet --wheel --out-dir "$work" "$project"
"$uv" pip install --quiet --python "$work/env" --no-deps --compile-bytecode --link-mode copy \
    --requirements "$work/requirements.txt" "$work"/corate-*.whl
tar -C "$work/env" -cf - . | gzip -1 > "$archive"

echo "Wrote $archive. Every node needs $(readlink -f "$work/env/bin/python")." >&2
