name: lightning
command: [python, train.py]
trials: 9
space:
  hidden: {choice: [32, 128]}
  lr: {loguniform: [3e-4, 3e-2]}
scheduler: {type: asha, min_epochs: 1, max_epochs: 9, reduction_factor: 3}
