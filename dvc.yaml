# Edit params.yaml, not this file. `plan` turns it into one small file for each run and stage, with the
# settings that the stage reads and a hash of its code, so exactly the affected stages run again.
stages:
  plan:
    cmd: fedloom stage plan
    always_changed: true
    params:
      - params.yaml:
    outs:
      - plan

  download:
    cmd: fedloom stage download
    deps:
      - plan/download.json
    outs:
      - data/raw

  preprocess:
    cmd: fedloom stage preprocess
    deps:
      - plan/preprocess.json
      - data/raw
    outs:
      - data/store
      - data/private-images.bin:
          push: false  # ImageNet's terms forbid sharing, and users' own images may be private

  partition:
    matrix: &each_run
      run: ${runs}
      seed: ${seeds}
    cmd: fedloom stage partition "${item.run}" ${item.seed}
    deps:
      - plan/runs/${item.run}/partition.json
      - data/store
    outs:
      - results/${item.run}/seed-${item.seed}/partition.safetensors
      - results/${item.run}/seed-${item.seed}/partition.png

  train:
    matrix: *each_run
    cmd: fedloom stage train "${item.run}" ${item.seed}
    deps:
      - plan/runs/${item.run}/train.json
      - data/store
      - results/${item.run}/seed-${item.seed}/partition.safetensors
    outs:
      - results/${item.run}/seed-${item.seed}/models
      - results/${item.run}/seed-${item.seed}/run.json
    plots:
      - results/${item.run}/seed-${item.seed}/history.csv:
          x: round
          y: test_accuracy

  evaluate:
    matrix: *each_run
    cmd: fedloom stage evaluate "${item.run}" ${item.seed}
    deps:
      - plan/runs/${item.run}/evaluate.json
      - data/store
      - results/${item.run}/seed-${item.seed}/partition.safetensors
      - results/${item.run}/seed-${item.seed}/models
      - results/${item.run}/seed-${item.seed}/run.json
      - results/${item.run}/seed-${item.seed}/history.csv
    outs:
      - results/${item.run}/seed-${item.seed}/clients.csv
      - results/${item.run}/seed-${item.seed}/analysis
    metrics:
      - results/${item.run}/seed-${item.seed}/metrics.json

  cam:
    matrix: *each_run
    cmd: fedloom stage cam "${item.run}" ${item.seed}
    deps:
      - plan/runs/${item.run}/cam.json
      - data/store
      - results/${item.run}/seed-${item.seed}/partition.safetensors
      - results/${item.run}/seed-${item.seed}/models
      - results/${item.run}/seed-${item.seed}/run.json
    outs:
      - results/${item.run}/seed-${item.seed}/cam

  report:
    cmd: fedloom stage report
    deps:
      - plan/report.json
      - results
    outs:
      - report

  track:
    cmd: fedloom stage track
    always_changed: true  # a result restored from the cache or pulled has logged nothing here
    deps:
      - report
