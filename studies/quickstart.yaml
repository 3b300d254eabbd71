# Edit, check with `fedloom check`, run with `dvc repro`. An omitted key takes its default.
study: quickstart            # names the MLflow experiment
seeds: [0]                   # every run is repeated with each seed

data:
  name: digits               # digits, cifar10, cifar100, femnist, imagenet64 or folder
  source: null               # a local file or folder, in place of a download
  limit: null                # use a stratified subset of this many images

partition:
  scheme: dirichlet          # dirichlet, pathological, iid or natural
  clients: 20                # number of clients
  alpha: 0.3                 # dirichlet: smaller is more skewed
  classes_per_client: 2      # pathological: classes that a client holds
  min_samples: 10            # fewest images that a client may hold
  test_fraction: 0.25        # share of each client's images for testing
  validation_fraction: 0.0   # share of each client's images for validation
  unseen_clients: 0          # clients kept out of training and scored afterwards

model:
  name: lenet5               # lenet5, resnet18, vgg11 or package.module:factory
  norm: batch                # batch, group or none

method:
  name: cpfl                 # plus that method's own settings

train:
  rounds: 30                 # communication rounds
  participation: 0.2         # share of clients sampled a round
  epochs: 3                  # local epochs of the main phase
  batch_size: 32             # images a step
  lr: 0.1                    # SGD's learning rate
  lr_schedule: constant      # constant, cosine, exponential, inverse or horizon
  clip_norm: 10              # largest gradient norm; null turns clipping off
  eval_every: 1              # rounds between evaluations
  train_loss_every: null     # rounds between passes for the train loss; null: as eval_every

stability:
  perturb: none              # train a twin: none, control, one_sample or every_client

evaluate:
  target_accuracy: 0.6       # report the first round that reaches this

cam:
  images: 8                  # test images in the CAM picture

compute:
  accelerator: auto          # auto, cpu or cuda
  precision: 32              # 32 or bf16-mixed
  checkpoint_seconds: 60     # time between checkpoints

runs:                        # each entry overrides any section below data
  fedavg:
    method:
      name: fedavg
  cpfl:
    stability:
      perturb: every_client
  ring:
    method:
      name: dpfl
      topology: ring
    stability:
      perturb: every_client
  fedsimsup:
    method:
      name: fedsimsup
