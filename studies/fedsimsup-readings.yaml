# The choices that the FedSimSup paper leaves open, changed one at a time. Compare `validation_accuracy`.
study: fedsimsup-readings
seeds: [0]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.5, validation_fraction: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 2}
train: {rounds: 120, participation: 0.1, epochs: 3, eval_every: 10, train_loss_every: 120, batch_size: 32, lr: 0.1, clip_norm: 10}

runs:
  ours: {}
  no-norm: {model: {norm: none}}
  group-norm: {model: {norm: group}}
  no-clipping: {train: {clip_norm: null}}
  two-epochs: {train: {epochs: 2}}
  large-supervisor: {method: {supervisor: lenet5}}
  fewer-test-images: {partition: {test_fraction: 0.1}}
