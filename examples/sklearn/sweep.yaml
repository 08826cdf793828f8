name: sklearn
command: [python, train.py]
metric: val_accuracy
mode: max
trials: 27
space:
  alpha: {loguniform: [1e-6, 1e-1]}
  loss: {choice: [hinge, log_loss, modified_huber]}
  penalty: {choice: [l1, l2]}
search: auto
scheduler: {type: auto, max_epochs: 27}
