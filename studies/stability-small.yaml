# The stability study of Liu et al. (ICLR 2025), small enough for two cores.
# The head trains at train.lr: at the authors' 0.001 it would hardly move in so few steps.
study: stability-small
seeds: [0, 1, 2]
data: {name: cifar10, limit: 6000}
partition: {scheme: dirichlet, clients: 20, alpha: 0.3}
model: {name: lenet5, norm: group}
method: {name: cpfl}
train: {rounds: 30, participation: 0.2, epochs: 5, batch_size: 32, lr: 0.1, clip_norm: 10, eval_every: 2}
stability: {perturb: every_client}
cam: {images: 4, scored_images: 0}

runs:
  # The base, then one factor at a time. Four of 20 clients load the server as four neighbours load a client.
  cpfl: {evaluate: {bounds: true}}
  cpfl-epochs1: {train: {epochs: 1}}
  cpfl-epochs2: {train: {epochs: 2}}
  cpfl-lr0.01: {train: {lr: 0.01}}
  cpfl-lr0.03: {train: {lr: 0.03}}
  cpfl-clients10: {partition: {clients: 10}}
  cpfl-clients50: {partition: {clients: 50}}
  cpfl-half: {train: {participation: 0.5}}
  cpfl-all: {train: {participation: 1.0}}

  dpfl: {method: {name: dpfl}, evaluate: {bounds: true}}
  dpfl-epochs1: {method: {name: dpfl}, train: {epochs: 1}}
  dpfl-epochs2: {method: {name: dpfl}, train: {epochs: 2}}
  dpfl-lr0.01: {method: {name: dpfl}, train: {lr: 0.01}}
  dpfl-lr0.03: {method: {name: dpfl}, train: {lr: 0.03}}
  dpfl-clients10: {method: {name: dpfl}, partition: {clients: 10}}
  dpfl-clients50: {method: {name: dpfl}, partition: {clients: 50}}
  dpfl-ring: {method: {name: dpfl, topology: ring}}
  dpfl-exponential: {method: {name: dpfl, topology: exponential}}
  dpfl-full: {method: {name: dpfl, topology: full}}

  fedavg: {method: {name: fedavg}, evaluate: {bounds: true}}
  local: {method: {name: local}, evaluate: {bounds: true}}
  theorem:  # Theorem 1's conditions. The report says whether the rate is indeed below 1 / L
    train: {lr: 0.03, lr_schedule: inverse, clip_norm: null}
    stability: {perturb: one_sample}
    evaluate: {bounds: true}

claims:
  1-epochs:
    statement: More local epochs raise distance and gap, and converge faster.
    expect:
      - {metric: parameter_distance, higher: cpfl, lower: cpfl-epochs1}
      - {metric: generalization_gap, higher: cpfl, lower: cpfl-epochs1}
      - {metric: train_loss, higher: cpfl-epochs1, lower: cpfl, over: all_rounds}
      - {metric: parameter_distance, higher: dpfl, lower: dpfl-epochs1}
      - {metric: generalization_gap, higher: dpfl, lower: dpfl-epochs1}
      - {metric: train_loss, higher: dpfl-epochs1, lower: dpfl, over: all_rounds}
  2-rate:
    statement: A higher learning rate raises distance and gap, and converges faster.
    expect:
      - {metric: parameter_distance, higher: cpfl, lower: cpfl-lr0.01}
      - {metric: generalization_gap, higher: cpfl, lower: cpfl-lr0.01}
      - {metric: train_loss, higher: cpfl-lr0.01, lower: cpfl, over: all_rounds}
      - {metric: parameter_distance, higher: dpfl, lower: dpfl-lr0.01}
      - {metric: generalization_gap, higher: dpfl, lower: dpfl-lr0.01}
      - {metric: train_loss, higher: dpfl-lr0.01, lower: dpfl, over: all_rounds}
  3-participation:
    statement: More participation raises distance and gap, and converges faster.
    expect:
      - {metric: parameter_distance, higher: cpfl-all, lower: cpfl}
      - {metric: generalization_gap, higher: cpfl-all, lower: cpfl}
      - {metric: train_loss, higher: cpfl, lower: cpfl-all, over: all_rounds}
  4-clients:
    statement: More clients on the same data raise the gap.
    expect:
      - {metric: generalization_gap, higher: cpfl-clients50, lower: cpfl-clients10}
      - {metric: generalization_gap, higher: dpfl-clients50, lower: dpfl-clients10}
  5-server:
    statement: At equal bandwidth C-PFL has a smaller gap and a higher accuracy than D-PFL.
    expect:
      - {metric: generalization_gap, higher: dpfl, lower: cpfl}
      - {metric: test_accuracy, higher: cpfl, lower: dpfl}
  6-personalization:
    statement: Personalization has a smaller gap than FedAvg and than Local.
    expect:
      - {metric: generalization_gap, higher: fedavg, lower: cpfl}
      - {metric: generalization_gap, higher: local, lower: cpfl}
  7-density:
    statement: A denser graph generalizes better (Remark 5; section 5.2 says the opposite).
    expect:
      - {metric: generalization_gap, higher: dpfl-ring, lower: dpfl-full}
