name: fabric
command: [python, train.py]
resources: {ranks: 2}
trials: 9
space:
  lr: {loguniform: [1e-4, 1e-1]}
  width: {int: [16, 256], log: true}
scheduler: {type: asha, min_epochs: 1, max_epochs: 9, reduction_factor: 3}
