# Tunes a C++ model on two DDP ranks. Build it first:
#   cmake -B build -DCMAKE_PREFIX_PATH=RUNG_PREFIX && cmake --build build
name: spirals
trials: 9

space:
  lr: {loguniform: [1e-3, 3e-2]}
  dropout: {uniform: [0, 0.2]}

search: auto
scheduler: {type: auto, max_epochs: 9}
resources: {ranks: 2}
command: [build/spirals]
