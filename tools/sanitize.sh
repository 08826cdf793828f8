#!/usr/bin/env bash
# Tests that need no LibTorch, under sanitizers. Run it as `./dev sanitize [KIND...]`:
#
#   address   every such unit test and the basic sweeps, under ASan and UBSan
#   thread    the scheduler and the worker, under ThreadSanitizer
#
# With --build-only first, it runs no test.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
enter_environment
cd "$root"

threaded_tests=(base_test proto_test launch_test service_test transfer_test worker_test)

build_address() { build_sanitized address rung tests; }
build_thread() { build_sanitized thread rung "${threaded_tests[@]}"; }

test_address() {
  # Protobuf's headers mark the unused part of a repeated field, and its library, which is not
  # instrumented, then fills the field without clearing the marks.
  export ASAN_OPTIONS=detect_container_overflow=0
  RUNG_SCHEDULES=${RUNG_SCHEDULES:-100} \
    ctest --test-dir "$RUNG_BUILD/address" --parallel "$(nproc)" --output-on-failure
  test_sweeps address tests/sweeps/test_{run,crashes}.py
}

test_thread() {
  # What gRPC and OpenSSL do with their own memory cannot be judged; see tests/thread_sanitizer.
  export TSAN_OPTIONS=ignore_noninstrumented_modules=1
  ctest --test-dir "$RUNG_BUILD/thread" --parallel "$(nproc)" --output-on-failure \
    --no-tests=error --tests-regex "^($(IFS='|' && echo "${threaded_tests[*]}"))$"
  test_sweeps thread tests/sweeps/test_{run,crashes}.py
}

# The scheduler and the worker as whole processes. Reports go to files, because the worker's would
# otherwise pass for one more crash to recover from.
test_sweeps() {
  local kind=$1 reports=$RUNG_BUILD/$1/reports status=0
  rm -rf "$reports"
  mkdir "$reports"
  PATH=$RUNG_BUILD/$kind/bin:$PATH ASAN_OPTIONS=${ASAN_OPTIONS:-}:log_path=$reports/asan \
    UBSAN_OPTIONS=log_path=$reports/ubsan TSAN_OPTIONS=${TSAN_OPTIONS:-}:log_path=$reports/tsan \
    pytest --numprocesses "$(nproc)" "${@:2}" || status=$?
  ! grep -r -A60 -E 'ERROR: |runtime error|WARNING: ThreadSanitizer' "$reports" && return $status
}

build_only=false
[[ ${1:-} == --build-only ]] && build_only=true && shift
(($# > 0)) || set -- address thread
for kind; do
  if [[ $kind != address && $kind != thread ]]; then
    echo "usage: ./dev sanitize [--build-only] [address] [thread]" >&2
    exit 2
  fi
  "build_$kind"
  $build_only || "test_$kind"
done
