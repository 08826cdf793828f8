# A small convolutional network on Fashion-MNIST.
name: fashion-cnn
trials: 9
seed: 0

space:
  lr: {loguniform: [3e-4, 1e-2]}
  channels: {choice: [16, 32]}
  dropout: {uniform: [0, 0.4]}

search: auto
scheduler: {type: auto, max_epochs: 9}
checkpoints: {track: {val_accuracy: max}}

trainer:
  data:
    # Where Debian's dataset-fashion-mnist puts it. Or: --set trainer.data.folder=PATH
    folder: /usr/share/datasets/fashion-mnist
    train: {x: train-images-idx3-ubyte.gz, y: train-labels-idx1-ubyte.gz}
    validation: 0.1
    # A third of the images an epoch, so that poor trials stop sooner.
    samples_per_epoch: 18000
  model:
    - reshape: [1, 28, 28]
    - repeat:
        times: 2
        layers:
          - conv2d: {out_channels: $channels, kernel_size: 3, padding: 1}
          - batch_norm
          - relu
          - max_pool: 2
    - flatten
    - dropout: $dropout
    - linear: 10
  loss: cross_entropy
  optimizer: {type: adamw, lr: $lr}
  batch_size: 64
