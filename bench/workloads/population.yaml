# A 784-64-10 network on Fashion-MNIST, trained by SGD at a constant rate. bench/population.py adds
# the data and the scheduler.
rank_by: last
space:
  lr: {loguniform: [1e-3, 0.3]}
trainer:
  model: [flatten, {linear: 64}, relu, {linear: 10}]
  loss: cross_entropy
  optimizer: {type: sgd, lr: $lr, momentum: 0.9}
  batch_size: 128
