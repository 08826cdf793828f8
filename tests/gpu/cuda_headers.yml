# Enough of the CUDA toolkit to compile trainer/graphs/cuda.cc.
name: rung-cuda-headers
channels:
  - conda-forge
dependencies:
  - cuda-cudart-dev_linux-64=13.0
  - cuda-crt-dev_linux-64=13.0
