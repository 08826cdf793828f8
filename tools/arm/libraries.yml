# The aarch64 libraries that `./dev test-arm` links. Header-only ones come from environment.yml.
name: rung-arm-libraries
channels:
  - conda-forge
dependencies:
  - libgrpc=1.78
  - libprotobuf=6.33.5
  - libsqlite=3.53
  - yaml-cpp=0.8
  - fmt=12.1
  - zlib=1.3
  - libdeflate=1.25
  - openssl=3.6
