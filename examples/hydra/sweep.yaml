name: hydra
script:
  # $trial.overrides is the whole space as Hydra's name=value. Each trial has outputs/ to itself.
  run: [python, train.py, $trial.overrides, epochs=$trial.max_epochs, seed=$trial.seed]
metric: val_loss
trials: 18
space:
  optimizer: {choice: [adam, sgd]}  # A config group: one of the files in conf/optimizer/.
  optimizer.lr: {loguniform: [1e-4, 1e-1]}
  model.hidden: {choice: [32, 64, 128]}
  model.dropout: {uniform: [0, 0.5]}
search: auto
scheduler: {type: auto, max_epochs: 27}
