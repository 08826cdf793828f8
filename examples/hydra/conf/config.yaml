defaults:
  - optimizer: adam
  - _self_

seed: 0
epochs: 10
model:
  hidden: 64
  dropout: 0.1
