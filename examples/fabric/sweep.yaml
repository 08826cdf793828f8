name: fabric
command: [python, train.py]
resources: {ranks: 2}
trials: 9
space:
  lr: {loguniform: [1e-4, 1e-1]}
  width: {int: [16, 256], log: true}
search: auto
scheduler: {type: auto, max_epochs: 9}
