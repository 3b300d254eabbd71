# Table 5 of the FedSimSup paper on CIFAR-100, with both ablations. `paper` holds its figures.
study: fedsimsup-table5-cifar100
seeds: [0]
data: {name: cifar100}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 2}
train: {rounds: 1000, participation: 0.1, epochs: 3, train_loss_every: 50, batch_size: 32, lr: 0.1, clip_norm: 10}
evaluate: {target_accuracy: 0.2}

runs:
  c100-a0.1:
    partition: {clients: 100, alpha: 0.1}
    paper: {test_accuracy: 0.503, rounds_to_target: 107}
  c100-a0.1-no-similarity:
    partition: {clients: 100, alpha: 0.1}
    method: {similarity: false}
    paper: {rounds_to_target: 276}
  c100-a0.1-serial:
    partition: {clients: 100, alpha: 0.1}
    method: {architecture: serial}
    paper: {test_accuracy: 0.473}
  c50-a0.1:
    partition: {clients: 50, alpha: 0.1}
    paper: {test_accuracy: 0.546, rounds_to_target: 92}
  c50-a0.1-no-similarity:
    partition: {clients: 50, alpha: 0.1}
    method: {similarity: false}
    paper: {rounds_to_target: 245}
  c50-a0.1-serial:
    partition: {clients: 50, alpha: 0.1}
    method: {architecture: serial}
    paper: {test_accuracy: 0.496}
  c100-a0.5:
    partition: {clients: 100, alpha: 0.5}
    paper: {test_accuracy: 0.331, rounds_to_target: 327}
  c100-a0.5-no-similarity:
    partition: {clients: 100, alpha: 0.5}
    method: {similarity: false}
    paper: {rounds_to_target: 572}
  c100-a0.5-serial:
    partition: {clients: 100, alpha: 0.5}
    method: {architecture: serial}
    paper: {test_accuracy: 0.307}
  c50-a0.5:
    partition: {clients: 50, alpha: 0.5}
    paper: {test_accuracy: 0.385, rounds_to_target: 245}
  c50-a0.5-no-similarity:
    partition: {clients: 50, alpha: 0.5}
    method: {similarity: false}
    paper: {rounds_to_target: 473}
  c50-a0.5-serial:
    partition: {clients: 50, alpha: 0.5}
    method: {architecture: serial}
    paper: {test_accuracy: 0.327}
