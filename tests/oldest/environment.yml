# The oldest frameworks that rung.huggingface and rung.lightning admit. PyTorch is that of
# tests/huggingface, so that it is fetched only once.
name: rung-oldest-frameworks
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10=cpu_mkl*
  - transformers=5.3
  - accelerate=1.5
  - peft=0.15
  - lightning=2.2
  - setuptools=80  # That Lightning imports pkg_resources.
  - cloudpickle=3.1
  - pytest=9.1
