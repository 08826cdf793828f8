# The compiler and libraries that rung is built with. `./dev` creates it; see docs/development.md.
# Its path is part of every compile command, so changing a package here rebuilds everything.
name: rung
channels:
  - conda-forge
dependencies:
  # Toolchain. The programs run on any glibc at least as new as the sysroot's.
  - gxx_linux-64=14.4
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - patchelf=0.19
  # Libraries
  - libtorch=2.14.1=cpu_mkl*
  - libgrpc=1.83
  - libprotobuf=7.35
  - libsqlite=3.54.1=h0737f62_*  # The build without ICU, which rung has no use for.
  - yaml-cpp=0.8
  - fmt=12.1
  - zlib=1.3
  - libdeflate=1.26
  - xxhash=0.8
  - openssl=3.6
  # Compiled in
  - cli11=2.7
  - nlohmann_json=3.12
  - fast_float=8.1
  - eigen=5.0
  - cpp-httplib=0.43
  - plotly=7.1
  - python=3.13
  # Unit tests
  - gtest=1.17
  - gmock=1.17
