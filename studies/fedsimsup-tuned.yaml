# FedSimSup with the paper's model, partition and rounds, and the recipe that won fedsimsup-recipes.yaml.
study: fedsimsup-tuned
seeds: [0, 1, 2]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
train: {rounds: 1000, participation: 0.1, epochs: 3, eval_every: 50, train_loss_every: 1000, batch_size: 32, lr: 0.1, clip_norm: 10, augment: true, lr_schedule: cosine, weight_decay: 0.0005}

runs:
  fedsimsup-a0.1:
    method: {name: fedsimsup, personal_epochs: 1}
    paper: {test_accuracy: 0.892}
  fedsimsup-a0.5:
    method: {name: fedsimsup, personal_epochs: 1}
    partition: {alpha: 0.5}
    paper: {test_accuracy: 0.725}
  # The strongest baseline of fedsimsup-methods-cifar10.yaml, with the same recipe and four epochs in all.
  pfedfda-a0.1:
    method: {name: pfedfda}
    train: {epochs: 4}
  pfedfda-a0.5:
    method: {name: pfedfda}
    partition: {alpha: 0.5}
    train: {epochs: 4}
