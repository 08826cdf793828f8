#!/usr/bin/env bash
# Fuzzes the checkpoint readers with libFuzzer, under ASan and UBSan.
#
#   tools/fuzz.sh              a short run from a fixed seed, as in CI
#   tools/fuzz.sh OPTION...    libFuzzer's own, such as -seed=0 -max_total_time=3600
#
# An input that fails is left in build/fuzz; give its absolute path to run it again.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
enter_environment

build_sanitized address checkpoint_fuzzer
fuzzer=$RUNG_BUILD/address/bin/checkpoint_fuzzer

mkdir -p "$RUNG_BUILD/fuzz"
cd "$RUNG_BUILD/fuzz"
rm -rf seeds members corpus
mkdir corpus
python "$root/tests/weights/fuzz/make_seeds.py"

if [[ -f ${1:-} ]]; then exec "$fuzzer" "$@"; fi
exec "$fuzzer" -seed=1 -max_total_time=20 -max_len=8192 -timeout=20 -verbosity=0 \
  -print_final_stats=1 "$@" corpus seeds
