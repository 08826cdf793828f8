# The tuners that rung is measured beside. Ray needs a gRPC other than rung's, so they live apart.
name: rung-peers
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pytorch=2.9=cpu_mkl*  # The newest that installs beside Ray.
  - optuna=4.8
  - scipy  # For Optuna's GPSampler.
  - cloudpickle  # For rung, which the benchmarks also run in this Python.
  - ray-core=2.54
  # What Ray Tune needs beyond ray-core
  - fsspec
  - pandas
  - pyarrow
  - pydantic
  - requests
  - tensorboardx
