# The oldest PyTorch that the wheel builds its trainer against.
name: rung-pytorch-oldest
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.4.0=cpu_mkl*
