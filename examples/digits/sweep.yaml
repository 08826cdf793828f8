# Tunes a small network on 1,797 handwritten digits. Each trial trains on two DDP ranks.
name: digits
trials: 32
seed: 0

space:
  lr: {loguniform: [1e-4, 1e-1]}
  dropout: {uniform: [0, 0.5]}
  depth: {int: [1, 4]}
  hidden: {choice: [64, 128, 256]}
  batch_size: 64

# rung learns which values to try next, and which trials to stop before max_epochs.
search: auto
scheduler: {type: auto, max_epochs: 27}
resources: {ranks: 2}
checkpoints: {track: {val_accuracy: max}}

trainer:
  data:
    train: {csv: digits.csv, target: label}
    validation: 0.2
    # The pixels share one scale, and standardising would blow up those that are almost always 0.
    standardize: false
  model:
    - repeat: {times: $depth, layers: [{linear: $hidden}, relu, {dropout: $dropout}]}
    - linear: 10
  loss: cross_entropy
  optimizer: {type: adamw, lr: $lr}
  schedule: cosine
  batch_size: $batch_size
