#!/bin/sh
# The unattended run, for cron or systemd: recompute, check, publish, export, prune.
# It takes the flags of `corate recommend`, and its settings start from conf/nightly.toml.
#
#   30 4 * * * /opt/corate/scripts/nightly.sh --ratings /data/ratings --out /var/lib/corate --export-to sqlite:////var/lib/corate/lists.db >>/var/log/corate.log 2>&1
set -eu

# A scheduler's PATH knows nothing of the checkout's environment.
checkout=$(dirname "$(dirname "$(readlink -f "$0")")")
PATH="$checkout/.venv/bin:$PATH"
export PATH

exec corate nightly "$@"
