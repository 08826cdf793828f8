#!/usr/bin/env bash
# Fuzzes the checkpoint readers with libFuzzer, under ASan and UBSan.
#
#   scripts/fuzz.sh              a short run from a fixed seed, as in CI
#   scripts/fuzz.sh OPTION...    libFuzzer's own, such as -seed=0 -max_total_time=3600
#
# An input that fails is left in build/fuzz; give its absolute path to run it again.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$root/scripts/environment.sh"
enter_environment

mkdir -p "$RUNG_BUILD/fuzz"
cd "$RUNG_BUILD/fuzz"
rm -rf seeds members corpus
mkdir corpus

clang=("$RUNG_TOOLS/bin/clang++-22" "-fsanitize=fuzzer,address,undefined"
  "--gcc-toolchain=$CONDA_PREFIX" "--sysroot=$("$CXX" -print-sysroot)")
weights=$root/weights

# Compiles the sources that follow $1 as one unit, which parses their headers only once.
compile() {
  local unit=$1
  shift
  printf '#include "%s"\n' "$@" >"$unit.cc"
  ccache "${clang[@]}" -std=c++20 -O0 -gline-tables-only -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION \
    -I "$root" -isystem "$CONDA_PREFIX/include" -c "$unit.cc" -o "$unit.o"
}

compile formats "$weights"/{formats,pickle,zip}/*.cc &
formats=$!
compile rest "$weights"/*.cc "$root"/base/{files,text}.cc "$root"/tests/weights/fuzz/*.cc
python "$root/tests/weights/fuzz/make_seeds.py"
wait "$formats"
"${clang[@]}" formats.o rest.o -o checkpoint_fuzzer \
  -L "$CONDA_PREFIX/lib" -Wl,-rpath,"$CONDA_PREFIX/lib" -lfmt -ldeflate

if [[ -f ${1:-} ]]; then exec ./checkpoint_fuzzer "$@"; fi
exec ./checkpoint_fuzzer -seed=1 -max_total_time=20 -max_len=8192 -timeout=20 -verbosity=0 \
  -print_final_stats=1 "$@" corpus seeds
