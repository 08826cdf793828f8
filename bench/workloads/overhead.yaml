command: [python, idle_under_rung.py]
trials: 200
space:
  x: {uniform: [0, 1]}
scheduler: {type: none, max_epochs: 10}
