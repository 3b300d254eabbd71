# Table 5 of the FedSimSup paper on CIFAR-10, with both ablations. `paper` holds its figures.
# Rounds to the target come from short runs that are scored every round. A `start` run is its long run's start.
study: fedsimsup-table5-cifar10
seeds: [0]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 2}
train: {rounds: 1000, participation: 0.1, epochs: 3, eval_every: 20, train_loss_every: 200, batch_size: 32, lr: 0.1, clip_norm: 10}
evaluate: {target_accuracy: 0.6}

runs:
  c100-a0.1:
    partition: {clients: 100, alpha: 0.1}
    paper: {test_accuracy: 0.892}
  c100-a0.1-serial:
    partition: {clients: 100, alpha: 0.1}
    method: {architecture: serial}
    paper: {test_accuracy: 0.874}
  c100-a0.1-start:
    partition: {clients: 100, alpha: 0.1}
    train: {rounds: 10, eval_every: 1}
    paper: {rounds_to_target: 12}
  c100-a0.1-no-similarity:
    partition: {clients: 100, alpha: 0.1}
    method: {similarity: false}
    train: {rounds: 10, eval_every: 1}
    paper: {rounds_to_target: 87}
  c50-a0.1:
    partition: {clients: 50, alpha: 0.1}
    paper: {test_accuracy: 0.882}
  c50-a0.1-serial:
    partition: {clients: 50, alpha: 0.1}
    method: {architecture: serial}
    paper: {test_accuracy: 0.843}
  c50-a0.1-start:
    partition: {clients: 50, alpha: 0.1}
    train: {rounds: 10, eval_every: 1}
    paper: {rounds_to_target: 21}
  c50-a0.1-no-similarity:
    partition: {clients: 50, alpha: 0.1}
    method: {similarity: false}
    train: {rounds: 20, eval_every: 1}
    paper: {rounds_to_target: 96}
  c100-a0.5:
    partition: {clients: 100, alpha: 0.5}
    paper: {test_accuracy: 0.725}
  c100-a0.5-serial:
    partition: {clients: 100, alpha: 0.5}
    method: {architecture: serial}
    paper: {test_accuracy: 0.712}
  c100-a0.5-start:
    partition: {clients: 100, alpha: 0.5}
    train: {rounds: 30, eval_every: 1}
    paper: {rounds_to_target: 207}
  c100-a0.5-no-similarity:
    partition: {clients: 100, alpha: 0.5}
    method: {similarity: false}
    train: {rounds: 30, eval_every: 1}
    paper: {rounds_to_target: 342}
  c50-a0.5:
    partition: {clients: 50, alpha: 0.5}
    paper: {test_accuracy: 0.736}
  c50-a0.5-serial:
    partition: {clients: 50, alpha: 0.5}
    method: {architecture: serial}
    paper: {test_accuracy: 0.72}
  c50-a0.5-start:
    partition: {clients: 50, alpha: 0.5}
    train: {rounds: 30, eval_every: 1}
    paper: {rounds_to_target: 174}
  c50-a0.5-no-similarity:
    partition: {clients: 50, alpha: 0.5}
    method: {similarity: false}
    train: {rounds: 30, eval_every: 1}
    paper: {rounds_to_target: 253}
