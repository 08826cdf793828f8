# examples/fashion/mlp.yaml, with the peers' Python loop in place of the built-in trainer.
command: [python, fashion_under_rung.py]
trials: 32
space:
  lr: {loguniform: [1e-4, 1e-1]}
  weight_decay: {loguniform: [1e-6, 1e-1]}
  hidden: {choice: [64, 128, 256]}
  batch_size: {choice: [64, 128]}
scheduler: {type: asha, min_epochs: 1, max_epochs: 9, reduction_factor: 3}
