# What cross-compiles for aarch64. Its protoc and gRPC plugin are those of libraries.yml's versions.
name: rung-arm-tools
channels:
  - conda-forge
dependencies:
  - gxx_linux-aarch64=14.3
  - sysroot_linux-aarch64=2.28
  - libgrpc=1.78
  - libprotobuf=6.33.5
