# A small model with a lot of data. bench/ddp.py gives it the data, the ranks and the batch size.
name: ddp
scheduler: {type: none, max_epochs: 1}

trainer:
  data: {}
  model: [flatten, {linear: 512}, relu, {linear: 256}, relu, {linear: 10}]
  loss: cross_entropy
  optimizer: adamw
  batch_size: 128
