name: argparse
script:
  run: [python, train.py, --lr, $lr, --hidden, $hidden,
        --epochs, $trial.max_epochs, --seed, $trial.seed]
  weights: checkpoint.pt
  holds: last
  resume: [--resume, $trial.checkpoint]  # With these words, a trial can pause and be promoted.
metric: val_loss
trials: 18
space:
  lr: {loguniform: [1e-4, 1e-1]}
  hidden: {choice: [32, 64, 128]}
search: auto
scheduler: {type: auto, max_epochs: 27}
