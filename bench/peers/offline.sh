#!/usr/bin/env bash
# usage: offline.sh COMMAND...
# Runs a command in a new network namespace, where nothing exists but loopback. Every Ray process
# goes through here, since Ray probes the clouds' metadata services as it starts. If the namespace
# cannot be made, the command does not run.
set -euo pipefail

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT

# Ray skips those probes when it finds a cluster's configuration in its home folder.
export HOME=$scratch
printf 'max_workers: 0\n' >"$HOME/ray_bootstrap_config.yaml"
export RAY_USAGE_STATS_ENABLED=0
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0  # Makes Ray take 127.0.0.1 for its own address.

isolate=(unshare --net)
((EUID == 0)) || isolate+=(--map-root-user)
PATH=$PATH:/usr/sbin:/sbin "${isolate[@]}" bash -ec 'ip link set dev lo up; exec "$@"' bash "$@"
