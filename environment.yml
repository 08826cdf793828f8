# Everything that builds, tests and lints rung. `./dev` creates it; see docs/development.md.
name: rung
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64=14.4
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  # Libraries
  - libtorch=2.14.1=cpu_mkl*
  - libgrpc=1.83
  - libprotobuf=7.35
  - libsqlite=3.54
  - yaml-cpp=0.8
  - cli11=2.7
  - nlohmann_json=3.12
  - fmt=12.1
  - zlib=1.3
  - xxhash=0.8
  - fast_float=8.1
  - openssl=3.6
  - cpp-httplib=0.43
  - plotly=7.1
  # Tests and examples
  - gtest=1.17
  - gmock=1.17
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - lightning=2.6
  - pytorch_geometric=2.7
  - scikit-learn=1.9
  - pandas=3.0
  - safetensors=0.7
  - selenium=4.51
  - pytest=9.1
  - pytest-xdist=3.8
  - pip=26.2
  - setuptools=84
  # Lint
  - clang-tools=22.1
  - clang-22=22.1
  - ruff=0.16
  - mypy=1.20
