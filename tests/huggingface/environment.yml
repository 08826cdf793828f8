# What the Hugging Face tests train and deploy with. It lives apart, so that nothing else waits for it.
name: rung-huggingface
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10=cpu_mkl*
  - transformers=5.17
  - accelerate=1.13
  - peft=0.18
  - onnx=1.21
  - onnxruntime=1.24=*_cpu
  - onnxscript=0.5  # What torch.onnx.export builds its graph with.
  - cloudpickle=3.1
  - pytest=9.1
