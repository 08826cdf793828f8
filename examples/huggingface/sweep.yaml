name: huggingface
command: [python, train.py]
metric: eval_loss
trials: 9
space:
  lr: {loguniform: [5e-4, 1e-2]}
  weight_decay: {loguniform: [1e-3, 0.1]}
  layers: {int: [1, 2]}
search: auto
scheduler: {type: auto, report_every: 50, max_steps: 450}
