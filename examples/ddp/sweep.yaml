name: ddp
command: [python, train.py]
resources: {ranks: 2}      # each gets a GPU, if there are two
trials: 9
space:
  lr: {loguniform: [1e-3, 0.3]}
  channels: {choice: [8, 16]}
search: auto
scheduler: {type: auto, max_epochs: 9}
