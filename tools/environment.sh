# Creates and enters the conda-forge environments that rung is built and tested in.
# Sourced by scripts that have set $root to the checkout.

cache=${RUNG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rung}

find_conda() {
  local tool
  for tool in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    command -v "$tool" && return
  done
  cat >&2 <<'TEXT'
dev: rung takes its compiler and libraries from conda-forge, and needs micromamba, mamba or conda
to fetch them. micromamba is a single file and needs no root:

    "${SHELL}" <(curl -L micro.mamba.pm/install.sh)

To use your own LibTorch and gRPC instead, see docs/development.md.
TEXT
  return 1
}

# Prints the prefix of the environment that the file $1 describes, creating it if need be.
# The prefix is named by the file's contents without comments, so checkouts share it and a change
# of packages makes a new one.
environment_for() {
  local file=$1 prefix tool
  prefix=$cache/env-$(sed -e 's/ *#.*//' -e '/^$/d' "$file" | sha256sum | cut -c1-12)
  if [[ ! -f $prefix/.complete ]]; then
    tool=$(find_conda) || return
    mkdir -p "$cache"
    (
      flock 9
      [[ -f $prefix/.complete ]] && exit
      echo "dev: creating the environment of ${file#"$root"/} in $prefix" >&2
      rm -rf "$prefix"
      "$tool" env create --yes --quiet --prefix "$prefix" --file "$file" >&2 &&
        touch "$prefix/.complete"
    ) 9>"$prefix.lock" || return
  fi
  echo "$prefix"
}

enter_cuda_environment() {
  # The override lets a host without a driver, such as a cluster's login node, build for the GPUs.
  CONDA_PREFIX=$(CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9} \
    environment_for "$root/environment-cuda.yml")
  export RUNG_BUILD=${RUNG_BUILD:-$root/build-cuda}
  export CUDAHOSTCXX=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-g++
}

# The compiler and the libraries in $CONDA_PREFIX, and the page's bundler in $RUNG_PAGE_TOOLS: enough
# to build rung and to run it.
enter_build_environment() {
  if [[ $(uname -sm) != "Linux x86_64" ]]; then
    echo "dev: needs Linux on x86-64, and this is $(uname -sm). To build with your own compiler" \
      "and libraries, see docs/development.md." >&2
    return 1
  fi
  if [[ ${RUNG_CUDA:-0} == 1 ]]; then
    enter_cuda_environment
  else
    CONDA_PREFIX=$(environment_for "$root/environment.yml")
  fi
  RUNG_PAGE_TOOLS=$(environment_for "$root/dashboard/environment.yml")
  export CONDA_PREFIX RUNG_PAGE_TOOLS CMAKE_PREFIX_PATH=$CONDA_PREFIX
  export RUNG_BUILD=${RUNG_BUILD:-$root/build}
  export PATH=$RUNG_BUILD/bin:$CONDA_PREFIX/bin:$PATH
  export PYTHONPATH=$root/python${PYTHONPATH:+:$PYTHONPATH}
  export CC=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-gcc
  export CXX=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-g++
  export STRIP=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-strip
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# That, and in $RUNG_TOOLS what tests and lints rung. The CUDA environment brings its own.
enter_environment() {
  enter_build_environment
  RUNG_TOOLS=$CONDA_PREFIX
  [[ ${RUNG_CUDA:-0} == 1 ]] || RUNG_TOOLS=$(environment_for "$root/environment-tools.yml")
  export RUNG_TOOLS PATH=$RUNG_BUILD/bin:$RUNG_TOOLS/bin:$PATH
}

# The options with which $RUNG_TOOLS's Clang uses the same standard libraries and linker as $CXX.
clang_options() {
  echo "--gcc-toolchain=$CONDA_PREFIX --sysroot=$("$CXX" -print-sysroot) -B$CONDA_PREFIX/bin"
}

# Configures the folder $1 once, with the CMake options that follow.
configure() {
  local folder=$1 prefixes="$CONDA_PREFIX $RUNG_PAGE_TOOLS"
  shift
  [[ -f $folder/build.ninja && $(cat "$folder/.environment" 2>/dev/null) == "$prefixes" ]] &&
    return
  cmake -S "$root" -B "$folder" -G Ninja --fresh --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_UNITY_BUILD="${RUNG_UNITY:-ON}" \
    -DRUNG_ESBUILD="$RUNG_PAGE_TOOLS/bin/esbuild" -DRUNG_BUILD_TESTS=ON \
    -DRUNG_WARNINGS_AS_ERRORS=ON "$@" >&2
  echo "$prefixes" >"$folder/.environment"
}

# Builds the targets that follow $1 under the sanitizers that it names, in $RUNG_BUILD/$1.
build_sanitized() {
  local kind=$1 options
  shift
  options=$(clang_options)
  # ccache would hand a precompiled header to another checkout, which Clang then refuses.
  CC=$RUNG_TOOLS/bin/clang-22 CXX=$RUNG_TOOLS/bin/clang++-22 CFLAGS=$options CXXFLAGS=$options \
    configure "$RUNG_BUILD/$kind" -DRUNG_SANITIZE="$kind" -DRUNG_WITH_TORCH=OFF \
    -DRUNG_WARNINGS_AS_ERRORS=OFF -DCMAKE_CXX_COMPILER_LAUNCHER=
  cmake --build "$RUNG_BUILD/$kind" --parallel "$(nproc)" --target "$@" >&2
}
