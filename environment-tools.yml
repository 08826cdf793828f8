# What tests and lints rung. `./dev` creates it; see docs/development.md.
name: rung-tools
channels:
  - conda-forge
dependencies:
  # Tests and examples. PyTorch is the release whose LibTorch is in environment.yml.
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - lightning=2.6
  - pytorch_geometric=2.7
  - scikit-learn=1.9
  - pandas=3.0
  - safetensors=0.7
  - hydra-core=1.3
  - optuna=4.8
  - cloudpickle=3.1
  - ipykernel=7
  - nbclient=0.10
  - selenium=4.51
  - pytest=9.1
  - pytest-xdist=3.8
  - pip=26.2
  - setuptools=84
  - auditwheel=6.6
  # Lint, sanitizers and fuzzing
  - clang-tools=22.1
  - clang-22=22.1
  - ruff=0.16
  - mypy=1.20
