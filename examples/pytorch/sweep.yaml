name: pytorch
command: [python, train.py]
trials: 27
space:
  lr: {loguniform: [1e-4, 1e-1]}
  hidden: {choice: [32, 64, 128]}
  dropout: {uniform: [0, 0.5]}
search: auto
scheduler: {type: auto, max_epochs: 27}
checkpoints: {track: {val_accuracy: max}}
