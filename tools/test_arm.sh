#!/usr/bin/env bash
# Cross-compiles all that needs no LibTorch for aarch64, and runs its unit tests under QEMU. Run it
# as `./dev test-arm`.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"

gtest_source=/usr/src/googletest
if ! command -v qemu-aarch64 >/dev/null || [[ ! -d $gtest_source ]]; then
  echo "dev: test-arm needs Debian's packages qemu-user and googletest." >&2
  exit 1
fi

tools=$(environment_for "$root/tools/arm/tools.yml")
libraries=$(CONDA_SUBDIR=linux-aarch64 CONDA_OVERRIDE_GLIBC=2.28 \
  environment_for "$root/tools/arm/libraries.yml")
export CC=$tools/bin/aarch64-conda-linux-gnu-gcc CXX=$tools/bin/aarch64-conda-linux-gnu-g++
export CMAKE_PREFIX_PATH=
export LDFLAGS="-L$libraries/lib -Wl,-rpath,$libraries/lib"
build=$RUNG_BUILD/arm
extras=$build/extras
for_arm=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64)

# What libraries.yml lacks. Headers are linked one by one, since the folder that they are in also
# has those of the x86 gRPC.
if [[ ! -f $extras/.complete ]]; then
  cmake -S "$gtest_source" -B "$build/gtest" -G Ninja --log-level=WARNING -Wno-deprecated \
    "${for_arm[@]}" -DCMAKE_INSTALL_PREFIX="$extras" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_CXX_STANDARD=20 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  cmake --build "$build/gtest" --target install >/dev/null
  mkdir -p "$extras/share/cmake"
  ln -sf "$CONDA_PREFIX"/include/{CLI,eigen3,fast_float,httplib.h,nlohmann,xxhash.h} "$extras/include"
  cp -r "$CONDA_PREFIX"/share/cmake/{CLI11,FastFloat,nlohmann_json} "$extras/share/cmake"
  cp -r "$CONDA_PREFIX/share/eigen3" "$extras/share"
  "$CC" -O2 -fPIC -shared -DXXH_STATIC_LINKING_ONLY -DXXH_IMPLEMENTATION \
    -x c "$extras/include/xxhash.h" -o "$extras/lib/libxxhash.so"
  touch "$extras/.complete"
fi

export QEMU_LD_PREFIX=$tools/aarch64-conda-linux-gnu/sysroot
export QEMU_SET_ENV=LD_LIBRARY_PATH=$extras/lib
configure "$build" "${for_arm[@]}" -DRUNG_WITH_TORCH=OFF -DCMAKE_PREFIX_PATH="$libraries;$extras" \
  -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DRUNG_PYTHON="$CONDA_PREFIX/bin/python" \
  -DRUNG_PROTOC="$tools/bin/protoc" -DRUNG_GRPC_PLUGIN="$tools/bin/grpc_cpp_plugin"
cmake --build "$build" --parallel "$(nproc)" --target rung tests
qemu-aarch64 "$build/bin/rung" --version
# QEMU asks the host for as much memory as a mapped file is large, and this one has 256 GiB.
export GTEST_FILTER=-DatasetTest.AnNpyFileMayExceedMemory
export RUNG_SCHEDULES=${RUNG_SCHEDULES:-100}
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure
