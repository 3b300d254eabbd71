# The search behind fedsimsup-tuned.yaml, on a seed of its own. Compare `validation_accuracy`.
study: fedsimsup-recipes
seeds: [100]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1, validation_fraction: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 1}
train: {rounds: 200, participation: 0.1, epochs: 1, eval_every: 10, train_loss_every: 200, batch_size: 32, lr: 0.1, clip_norm: 10, augment: true, lr_schedule: cosine}

runs:
  paper: {method: {personal_epochs: 2}, train: {epochs: 3, augment: false, lr_schedule: constant}}
  epochs1-decay0.0005: {train: {weight_decay: 0.0005}}
  epochs1-decay0.003: {train: {weight_decay: 0.003}}
  epochs2-decay0.0005: {train: {epochs: 2, weight_decay: 0.0005}}
  epochs2-decay0.003: {train: {epochs: 2, weight_decay: 0.003}}
  # The same at Dir(0.5).
  a0.5-paper: {partition: {alpha: 0.5}, method: {personal_epochs: 2}, train: {epochs: 3, augment: false, lr_schedule: constant}}
  a0.5-epochs1-decay0.0005: {partition: {alpha: 0.5}, train: {weight_decay: 0.0005}}
  a0.5-epochs1-decay0.003: {partition: {alpha: 0.5}, train: {weight_decay: 0.003}}
  a0.5-epochs2-decay0.0005: {partition: {alpha: 0.5}, train: {epochs: 2, weight_decay: 0.0005}}
  a0.5-epochs2-decay0.003: {partition: {alpha: 0.5}, train: {epochs: 2, weight_decay: 0.003}}
  # At full length. The best of these four is the recipe.
  long-epochs2-decay0.0005: {train: {rounds: 1000, eval_every: 50, train_loss_every: 1000, epochs: 2, weight_decay: 0.0005}}
  long-epochs2-decay0.003: {train: {rounds: 1000, eval_every: 50, train_loss_every: 1000, epochs: 2, weight_decay: 0.003}}
  long-epochs3-decay0.0005: {train: {rounds: 1000, eval_every: 50, train_loss_every: 1000, epochs: 3, weight_decay: 0.0005}}
  long-epochs3-decay0.003: {train: {rounds: 1000, eval_every: 50, train_loss_every: 1000, epochs: 3, weight_decay: 0.003}}
