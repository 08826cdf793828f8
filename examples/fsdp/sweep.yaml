name: fsdp
command: [python, train.py]
resources: {ranks: 2}      # each gets a GPU, if there are two
trials: 9
space:
  lr: {loguniform: [3e-4, 3e-2]}
  width: {choice: [64, 128]}
search: auto
scheduler: {type: auto, max_epochs: 9}
