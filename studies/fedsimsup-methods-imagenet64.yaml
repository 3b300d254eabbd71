# The FedSimSup paper's ten methods on ImageNet (set data.source).
study: fedsimsup-methods-imagenet64
seeds: [0, 1, 2]
data: {name: imagenet64}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
train: {rounds: 1000, participation: 0.1, epochs: 5, eval_every: 10, train_loss_every: 100, batch_size: 32, lr: 0.1, clip_norm: 10}
evaluate: {target_accuracy: 0.2}

runs:
  fedsimsup: {method: {name: fedsimsup}, train: {epochs: 3}}
  local: {method: {name: local}}
  fedavg: {method: {name: fedavg}}
  fedprox: {method: {name: fedprox}}
  perfedavg: {method: {name: perfedavg}}
  fedrep: {method: {name: fedrep}, train: {epochs: 3}}
  fedproto: {method: {name: fedproto}}
  fedpac: {method: {name: fedpac}}
  pfedfda: {method: {name: pfedfda}}
  fedas: {method: {name: fedas}}
