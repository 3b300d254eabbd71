# FedSimSup with and without a supervisor (its section 7.5). Nine in ten scored clients are absent each round.
study: fedsimsup-supervisor
seeds: [0, 1, 2]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 2}
train: {rounds: 100, participation: 0.1, epochs: 3, train_loss_every: 100, batch_size: 32, lr: 0.1, clip_norm: 10}
cam: {images: 12, scored_images: 1000}

runs:
  supervisor: {}
  no-supervisor: {method: {supervisor: none}}

claims:
  supervisor-helps:
    statement: Clients with a supervisor score higher after the mixing.
    expect:
      - {metric: test_accuracy, higher: supervisor, lower: no-supervisor, over: all_rounds}
