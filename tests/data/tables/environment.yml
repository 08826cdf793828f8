# What writes Parquet and runs ONNX for the tests of tables. It lives apart, so that nothing else
# waits for it.
name: rung-tables
channels:
  - conda-forge
dependencies:
  - python=3.12
  - onnx=1.21
  - onnxruntime=1.24=*_cpu
  - pyarrow-core
  - libparquet
