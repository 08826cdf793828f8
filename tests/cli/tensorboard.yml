# The TensorBoard that judges `rung export`. It needs a gRPC other than rung's, so it lives apart.
name: rung-tensorboard
channels:
  - conda-forge
dependencies:
  - python=3.13
  - tensorboard=2.20
  - setuptools<81  # TensorBoard imports pkg_resources.
