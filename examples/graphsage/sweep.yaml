name: graphsage
command: [python, train.py]
trials: 27
space:
  lr: {loguniform: [1e-3, 1e-1]}
  hidden: {choice: [8, 16, 32]}
  layers: {int: [2, 3]}
  dropout: {uniform: [0, 0.5]}
search: auto
scheduler: {type: auto, max_epochs: 9}
