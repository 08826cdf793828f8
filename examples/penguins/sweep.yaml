# Tells a penguin's sex from field notes that have text, dates, identifiers and missing cells.
name: penguins
trials: 12
repeats: 5 # One for each fold.

space:
  lr: {loguniform: [1e-3, 3e-2]}
  dropout: {uniform: [0, 0.5]}
  hidden: {choice: [16, 32, 64]}

search: auto
scheduler: {type: auto, max_epochs: 27}

trainer:
  data:
    train: {csv: penguins_raw.csv, target: Sex, ignore: [Sample Number, Comments]}
    validation: {folds: 5}
    test: 0.2
  model: [{linear: $hidden}, relu, {dropout: $dropout}, {linear: auto}]
  optimizer: {type: adamw, lr: $lr}
  schedule: cosine
  batch_size: 32
