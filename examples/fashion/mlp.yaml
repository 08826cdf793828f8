# A 784-hidden-10 network on Fashion-MNIST: 54,000 images to train and 6,000 to validate.
name: fashion-mlp
trials: 32
seed: 0

space:
  lr: {loguniform: [1e-4, 1e-1]}
  weight_decay: {loguniform: [1e-6, 1e-1]}
  hidden: {choice: [64, 128, 256]}
  batch_size: {choice: [64, 128]}

search: auto
scheduler: {type: auto, max_epochs: 9}

trainer:
  data:
    # Where Debian's dataset-fashion-mnist puts it. Or: --set trainer.data.folder=PATH
    folder: /usr/share/datasets/fashion-mnist
    train: {x: train-images-idx3-ubyte.gz, y: train-labels-idx1-ubyte.gz}
    validation: 0.1
  model: [flatten, {linear: $hidden}, relu, {linear: 10}]
  loss: cross_entropy
  optimizer: {type: adamw, lr: $lr, weight_decay: $weight_decay}
  batch_size: $batch_size
