name: lightning
command: [python, train.py]
trials: 9
space:
  hidden: {choice: [32, 128]}
  lr: {loguniform: [3e-4, 3e-2]}
search: auto
scheduler: {type: auto, max_epochs: 9}
