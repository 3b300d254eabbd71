# The FedSimSup paper's ten methods on FEMNIST.
study: fedsimsup-methods-femnist
seeds: [0, 1, 2]
data: {name: femnist}
partition: {scheme: natural, clients: null}
model: {name: lenet5, norm: batch}
train: {rounds: 1000, participation: 0.01, epochs: 5, eval_every: 10, train_loss_every: 100, batch_size: 32, lr: 0.1, clip_norm: 10}
evaluate: {target_accuracy: 0.6}

runs:
  fedsimsup: {method: {name: fedsimsup}, train: {epochs: 3}}
  local: {method: {name: local}, train: {participation: 0.1}}
  fedavg: {method: {name: fedavg}}
  fedprox: {method: {name: fedprox}}
  perfedavg: {method: {name: perfedavg}}
  fedrep: {method: {name: fedrep}, train: {epochs: 3}}
  fedproto: {method: {name: fedproto}}
  fedpac: {method: {name: fedpac}}
  pfedfda: {method: {name: pfedfda}}
  fedas: {method: {name: fedas}}
