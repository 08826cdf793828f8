# Builds and runs rung on NVIDIA GPUs. `RUNG_CUDA=1 ./dev` selects it; see docs/guides/gpus.md.
name: rung-cuda
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - patchelf=0.19
  # CUDA. LibTorch's CMake package wants the compiler, though rung has no kernel of its own.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - nccl
  # Libraries. gRPC and Protobuf are whichever this LibTorch was built with.
  - libtorch=2.10.0=cuda129_mkl*
  - libgrpc
  - libprotobuf
  - libsqlite
  - yaml-cpp=0.8
  - cli11=2.7
  - nlohmann_json=3.12
  - fmt=12.1
  - zlib=1.3
  - libdeflate=1.26
  - xxhash=0.8
  - eigen=5.0
  - fast_float=8.1
  - openssl=3.6
  - cpp-httplib=0.43
  - plotly=7.1
  # Tests and examples
  - gtest=1.17
  - gmock=1.17
  - python=3.13
  - pytorch=2.10.0=cuda129_mkl*
  - scikit-learn=1.9
  - pytest=9.1
  - pytest-xdist=3.8
