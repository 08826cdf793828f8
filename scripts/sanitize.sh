#!/usr/bin/env bash
# The tests that need no LibTorch, under ASan and UBSan, in the build folder $1. Run it as
# `./dev sanitize`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cmake --build "$1" --parallel "$(nproc)" --target rung tests
# Protobuf's headers mark the unused part of a repeated field, and its library, which is not
# instrumented, then fills the field without clearing the marks.
export ASAN_OPTIONS=detect_container_overflow=0
export RUNG_SCHEDULES=${RUNG_SCHEDULES:-100}
ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure

# The scheduler and the worker as whole processes. Reports go to files, because the worker's would
# otherwise pass for one more crash to recover from.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
PATH=$1/bin:$PATH ASAN_OPTIONS=$ASAN_OPTIONS:log_path=$reports/asan \
  UBSAN_OPTIONS=log_path=$reports/ubsan \
  pytest --numprocesses "$(nproc)" tests/sweeps/test_{run,crashes}.py
if grep -r -A40 -E 'ERROR: |runtime error' "$reports"; then exit 1; fi
