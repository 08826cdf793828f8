script:
  run: [python, import_and_print.py, --x, $x]
metric: val_loss
trials: 100
space:
  x: {uniform: [0, 1]}
scheduler: {type: none, max_epochs: 1}
