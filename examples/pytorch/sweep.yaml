name: pytorch
command: [python, train.py]
trials: 27
space:
  lr: {loguniform: [1e-4, 1e-1]}
  hidden: {choice: [32, 64, 128]}
  dropout: {uniform: [0, 0.5]}
scheduler: {type: asha, min_epochs: 1, max_epochs: 27, reduction_factor: 3}
checkpoints: {track: {val_accuracy: max}}
