# `spec` is an Experiment's. The other fields are described in src/scenario.rs.
templates:
- &pod
  spec:
    terminationGracePeriodSeconds: 20
    containers: [{name: trainer, image: toy, command: [train]}]
- &defaults
  objective: {metric: score, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 0.25, max: 1}}
  # Whole floats, which come back from the API server as integers.
  - {name: scale, float: {min: 1, max: 4, step: 1}}
  storage: {pvc: {claimName: checkpoints}}
  parallelism: 2
  workers: {template: *pod}

scenarios:
- name: keep-best
  spec:
    <<: *defaults
    search: {samples: 2, seed: 1}
    stop: {iterations: 8}
    checkpoints: {every: 3, keepBest: 2}
    workers: {replicas: 2, template: *pod}
  expect: {trials: 2, spareRetries: 3}

- name: keep-one
  spec:
    <<: *defaults
    search: {samples: 1, seed: 2}
    stop: {iterations: 14}
    checkpoints: {keepBest: 0, keepLatest: 1}
  expect: {trials: 1, spareRetries: 3}

- name: keep-trials
  spec:
    <<: *defaults
    search: {samples: 3, seed: 3}
    checkpoints: {keepBest: 1, keepLatest: 0, keepTrials: 1}
    storage: {pvc: {claimName: checkpoints}, reclaim: Delete}
  program: {endsAfter: 3}
  expect: {trials: 3, spareRetries: 3}

- name: no-retries
  spec:
    <<: *defaults
    search: {samples: 1, seed: 4}
    stop: {iterations: 8}
    checkpoints: {every: 0}
    failures: {retries: 0}
    workers: {replicas: 3, template: *pod}
  program: {leavesMidIteration: true}
  expect: {trials: 1}

- name: flaky-and-mute
  spec:
    <<: *defaults
    search: {samples: 2, seed: 5}
    stop: {iterations: 4}
    failures: {retries: 2}
    workers: {replicas: 2, template: *pod}
  program:
    crash: {trial: 0, iteration: 3, times: 2}
    misnamesObjectiveIn: 1
  expect:
    trials: 2
    failed: {1: 'the objective "score" was never reported; the trial reported "cost", "scor"'}

- name: grid
  spec:
    <<: *defaults
    parameters:
    - {name: a, grid: [1, 2, 3]}
    - {name: b, grid: [x, y, z]}
    search: {seed: 6, points: [{a: 2, b: y}]}
    parallelism: 9
    stop: {iterations: 1}
  expect: {trials: 9, spareRetries: 3}

- name: one-by-one
  spec:
    <<: *defaults
    search: {algorithm: TPE, samples: 20, seed: 7}
    parallelism: 1
    stop: {iterations: 1}
  expect: {trials: 20, spareRetries: 3}

- name: pbt
  spec:
    <<: *defaults
    search: {samples: 2, seed: 8}
    scheduler: {pbt: {interval: 2}}
    stop: {iterations: 6}
    checkpoints: {every: 0, keepBest: 0, keepLatest: 1}
    workers: {replicas: 2, template: *pod}
  # A second failure on the donor's checkpoint would rightly undo the clone.
  expect: {trials: 2, clones: true, decisionsAt: [2, 4], spareRetries: 1}

- name: pbt-in-turns
  spec:
    <<: *defaults
    search: {samples: 3, seed: 9}
    scheduler: {pbt: {interval: 1}}
    stop: {iterations: 4}
  expect: {trials: 3, clones: true, decisionsAt: [1, 2, 3], spareRetries: 1}

- name: pbt-losing-a-member
  spec:
    <<: *defaults
    search: {samples: 3, seed: 10}
    scheduler: {pbt: {interval: 2}}
    parallelism: 3
    stop: {iterations: 6}
    failures: {retries: 1}
  program:
    crash: {trial: 1, iteration: 4}
  expect:
    trials: 3
    clones: true
    decisionsAt: [2, 4]
    failed: {1: rank 0 exited with code 3}

- name: pb2-after-burn-in
  spec:
    <<: *defaults
    search: {samples: 2, seed: 11}
    scheduler: {pb2: {interval: 2, burnIn: 3}}
    stop: {iterations: 8}
    checkpoints: {every: 0}
  expect: {trials: 2, clones: true, decisionsAt: [3, 5, 7], spareRetries: 1}

- name: asynchronous-pbt
  spec:
    <<: *defaults
    search: {samples: 3, seed: 12}
    scheduler: {pbt: {interval: 2, synchronous: false}}
    stop: {iterations: 6}
    checkpoints: {every: 0, keepBest: 0, keepLatest: 1}
  expect: {trials: 3, clones: true, decisionsAt: [2, 4], spareRetries: 1, races: true}

- name: asha
  spec:
    <<: *defaults
    search: {samples: 4, seed: 13}
    scheduler: {asha: {reductionFactor: 2}}
    stop: {iterations: 4}
    checkpoints: {every: 0}
  expect: {trials: 4, stops: true, decisionsAt: [1, 2], spareRetries: 3, races: true}

- name: median
  spec:
    <<: *defaults
    search: {samples: 3, seed: 14}
    scheduler: {median: {gracePeriod: 2, interval: 2, minSamples: 1}}
    stop: {iterations: 5}
  expect: {trials: 3, stops: true, decisionsAt: [2, 4], spareRetries: 3, races: true}

- name: stop-rule
  spec:
    <<: *defaults
    search: {samples: 2, seed: 15}
    stop: {iterations: 8, when: [iteration > 2 && score < 500]}
    checkpoints: {every: 0}
  expect: {trials: 2, stops: true, spareRetries: 3}

- name: bayesian
  spec:
    <<: *defaults
    search: {algorithm: Bayesian, samples: 14, seed: 16}
    stop: {iterations: 1}
  expect: {trials: 14, spareRetries: 3, races: true}

- name: packed-grid
  spec:
    <<: *defaults
    parameters:
    - {name: a, grid: [1, 2, 3]}
    - {name: b, grid: [x, y]}
    search: {seed: 17}
    parallelism: 4
    stop: {iterations: 3}
    checkpoints: {every: 0}
    workers: {trialsPerGroup: 2, reuse: Process, template: *pod}
  suspendAfter: 2
  expect: {trials: 6, pods: 4, spareRetries: 3}

- name: packed-pbt-in-turns
  spec:
    <<: *defaults
    search: {samples: 3, seed: 18}
    scheduler: {pbt: {interval: 1}}
    stop: {iterations: 3}
    workers: {replicas: 2, trialsPerGroup: 2, template: *pod}
  expect: {trials: 3, clones: true, pods: 2, decisionsAt: [1, 2], spareRetries: 1}

- name: two-by-two
  spec:
    <<: *defaults
    search: {samples: 2, seed: 19}
    parallelism: 1
    stop: {iterations: 4}
    checkpoints: {every: 2}
    workers: {replicas: 2, processesPerPod: 2, reuse: Process, template: *pod}
  program: {leavesMidIteration: true}
  expect: {trials: 2, pods: 2, spareRetries: 3}

- name: new-pods-for-each
  spec:
    <<: *defaults
    search: {samples: 3, seed: 20}
    stop: {iterations: 2}
    workers: {reuse: Never, template: *pod}
  expect: {trials: 3, pods: 3, spareRetries: 3}

- name: pbt-on-a-short-cluster
  spec:
    <<: *defaults
    search: {samples: 3, seed: 21}
    scheduler: {pbt: {interval: 1}}
    parallelism: 3
    stop: {iterations: 2}
    workers: {replicas: 2, template: *pod}
  room: 3
  expect: {trials: 3, clones: true, decisionsAt: [1], spareRetries: 1, podsVary: true}

- name: pbt-across-images
  spec:
    <<: *defaults
    parameters:
    - {name: lr, float: {min: 0.25, max: 1}}
    - {name: build, choice: [one, two, three]}
    search: {samples: 3, seed: 22, points: [{lr: 0.5, build: one}, {lr: 0.5, build: two}, {lr: 0.5, build: three}]}
    scheduler: {pbt: {interval: 1}}
    stop: {iterations: 3}
    workers:
      template:
        spec:
          terminationGracePeriodSeconds: 20
          containers: [{name: trainer, image: "toy:${params.build}", command: [train]}]
  expect: {trials: 3, clones: true, decisionsAt: [1, 2], spareRetries: 1, podsVary: true}

- name: over-quota
  spec:
    <<: *defaults
    search: {samples: 2, seed: 23}
    stop: {iterations: 2}
    workers: {replicas: 2, template: *pod}
  quota: 3
  expect: {trials: 2, spareRetries: 3, podsVary: true}

- name: pbt-gaining-a-member
  spec:
    <<: *defaults
    search: {samples: 3, seed: 24}
    scheduler: {pbt: {interval: 2}}
    parallelism: 3
    stop: {iterations: 10}
    checkpoints: {every: 0, keepBest: 0, keepLatest: 1}
  addTrialAfter: 5
  expect: {trials: 3, clones: true, decisionsAt: [2, 4, 6, 8], spareRetries: 1, races: true}

- name: pb2-gaining-a-member-in-turns
  spec:
    <<: *defaults
    search: {samples: 3, seed: 25}
    scheduler: {pb2: {interval: 1}}
    parallelism: 1
    stop: {iterations: 5}
  addTrialAfter: 3
  expect: {trials: 3, clones: true, decisionsAt: [1, 2, 3, 4], spareRetries: 1, races: true}

- name: brief-trials-in-a-queue
  spec:
    <<: *defaults
    search: {samples: 30, seed: 26}
    stop: {iterations: 1}
  instant: true
  expect: {trials: 30, spareRetries: 3}

- name: promotion
  spec:
    <<: *defaults
    search: {algorithm: Auto, samples: 6, seed: 27}
    scheduler: {asha: {reductionFactor: 2, promote: true}}
    stop: {iterations: 4}
    checkpoints: {every: 0}
  expect: {trials: 6, stops: true, decisionsAt: [1, 2], spareRetries: 3, races: true}

- name: packed-promotion-to-a-front
  spec:
    <<: *defaults
    objective: {metric: score, mode: Maximize, others: [{metric: cost, mode: Minimize}], constraints: [cost <= 80]}
    search: {samples: 5, seed: 28}
    scheduler: {asha: {reductionFactor: 2, promote: true}}
    stop: {iterations: 5, totalIterations: 100}
    workers: {replicas: 2, trialsPerGroup: 2, template: *pod}
  expect: {trials: 5, stops: true, decisionsAt: [1, 2, 4], spareRetries: 3, races: true, mostCost: 80}

- name: pbt-under-a-constraint
  spec:
    <<: *defaults
    objective: {metric: score, mode: Maximize, others: [{metric: cost, mode: Minimize}], constraints: [cost <= 60]}
    search: {samples: 3, seed: 29}
    scheduler: {pbt: {interval: 1}}
    parallelism: 3
    stop: {iterations: 5}
  expect: {trials: 3, clones: true, decisionsAt: [1, 2, 3, 4], spareRetries: 1, mostCost: 60}
