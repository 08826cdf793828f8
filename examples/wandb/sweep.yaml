# A sweep file of Weights & Biases. `rung check` prints rung's equivalent.
name: wandb
program: train.py
method: bayes
run_cap: 18
metric:
  name: val/loss
  goal: minimize
parameters:
  lr:
    distribution: log_uniform_values
    min: 1e-4
    max: 1e-1
  model:
    parameters:
      hidden:
        distribution: q_log_uniform_values
        min: 16
        max: 256
        q: 16
      dropout:
        min: 0.0
        max: 0.5
early_terminate:
  type: hyperband
  min_iter: 2
