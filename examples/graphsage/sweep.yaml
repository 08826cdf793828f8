name: graphsage
command: [python, train.py]
trials: 27
space:
  lr: {loguniform: [1e-3, 1e-1]}
  hidden: {choice: [8, 16, 32]}
  layers: {int: [2, 3]}
  dropout: {uniform: [0, 0.5]}
scheduler: {type: asha, min_epochs: 1, max_epochs: 9, reduction_factor: 3}
