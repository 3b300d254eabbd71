# FedSimSup's C and gamma (its Figure 9), one at a time. The levels are ours.
study: fedsimsup-fading
seeds: [0]
data: {name: cifar10}
partition: {scheme: dirichlet, clients: 100, alpha: 0.1}
model: {name: lenet5, norm: batch}
method: {name: fedsimsup, personal_epochs: 2}
train: {rounds: 1000, participation: 0.1, epochs: 3, eval_every: 10, train_loss_every: 100, batch_size: 32, lr: 0.1, clip_norm: 10}

runs:
  base: {paper: {test_accuracy: 0.892}}  # C = 40 and gamma = 3/7: mixing fades from round 773
  C5: {method: {C: 5}}
  C10: {method: {C: 10}}
  C20: {method: {C: 20}}
  gamma0.1: {method: {gamma: 0.1}}
  gamma0.2: {method: {gamma: 0.2}}
  gamma0.3: {method: {gamma: 0.3}}
