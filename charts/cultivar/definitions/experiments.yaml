# Generated from crates/api by `cargo run -p cultivar-api --example write-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: experiments.cultivar.dev
spec:
  group: cultivar.dev
  names:
    categories:
    - cultivar
    kind: Experiment
    plural: experiments
    shortNames:
    - cexp
    singular: experiment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.trials.running
      name: Running
      type: integer
    - jsonPath: .status.trials.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.trials.failed
      name: Failed
      type: integer
    - jsonPath: .status.trials.total
      name: Total
      type: integer
    - jsonPath: .status.best.value
      name: Best
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A search for good hyper-parameters, run as Trials on groups of worker pods.
        properties:
          spec:
            description: What to search, how to train, and what to keep.
            properties:
              artifacts:
                default:
                  maxSize: 1Gi
                description: Which files of each rank's output folder reach the store.
                properties:
                  exclude:
                    description: Globs of the files to leave out, even if they are included.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  include:
                    description: 'Globs of the files to store, as in .gitignore: one without a slash matches at any depth. By default all are.'
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  maxSize:
                    default: 1Gi
                    description: The most that is stored for one rank of one trial, such as 500Mi.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of bytes, such as 500Mi or 2G
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]+([.][0-9]+)?(k|Ki|[MGTP]i?)?$'')'
                type: object
              checkpoints:
                default:
                  keepBest: 1
                  keepLatest: 1
                  maxPending: 2
                  onImprovement: false
                  period: 30m
                  restore: Own
                description: When checkpoints are saved, and which are kept. The end of a trial, an interrupt and PBT always ask for one.
                properties:
                  every:
                    description: Save the first checkpoint offered once this many iterations have passed since the last save. 0 turns this trigger off. The default is 1, or 0 with onImprovement.
                    format: int64
                    minimum: 0.0
                    type: integer
                  files:
                    description: Globs, relative to the working directory, of the files and folders that a program which only prints saves as its checkpoint. They are taken when they are whole, and put back before it starts. It needs metrics.stdout.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                  keepBest:
                    default: 1
                    description: How many of each trial's best checkpoints are kept. Without an objective, the newest count as the best.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  keepLatest:
                    default: 1
                    description: How many of each trial's newest checkpoints are kept, beside the best. A trial that can resume keeps its newest in any case.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  keepTrials:
                    description: Of the finished trials, only this many of the best keep their checkpoints. By default all do.
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                  maxPending:
                    default: 2
                    description: How many saves may be waiting for upload before the next one holds training up.
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                  onImprovement:
                    default: false
                    description: Save whenever the objective is better than at every checkpoint of the trial.
                    type: boolean
                  period:
                    default: 30m
                    description: Save the first checkpoint offered once this long has passed since the last save. 0s turns this trigger off.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                      rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                  restore:
                    default: Own
                    description: Own gives a rank the files of rank 0, overlaid with its own. Merged gives it every rank's, for sharded checkpoints and a changed number of ranks.
                    enum:
                    - Own
                    - Merged
                    type: string
                  stagingVolume:
                    description: The volume of the pod template where checkpoints wait for upload and are restored to. By default an emptyDir.
                    maxLength: 63
                    minLength: 1
                    type: string
                type: object
              code:
                description: A folder of the user's, by its digest, which `kubectl cultivar run --code` ships and fills in. Each trial starts in a copy of it.
                properties:
                  digest:
                    description: The SHA-256 of the folder's tar archive, in hexadecimal.
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                required:
                - digest
                type: object
              failures:
                default:
                  retries: 3
                description: What happens when trials fail or hang.
                properties:
                  maxFailedTrials:
                    description: The Experiment fails once more than this many trials have. Without it, it fails early only if its first trials all fail.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  noRetryExitCodes:
                    description: A trial whose rank exits with one of these codes fails at once, as suits a mistake that no retry would mend. A signal counts as 128 plus its number.
                    items:
                      format: int32
                      maximum: 255.0
                      minimum: 1.0
                      type: integer
                    maxItems: 255
                    type: array
                  progressTimeout:
                    description: An attempt fails after this long without a report, such as 20m. Waits for the operator and the store are not counted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                      rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                  retries:
                    default: 3
                    description: How many times a trial that fails starts again from its latest checkpoint. Evictions, preemptions and lost nodes are not counted, until more than 10 come in a row with no progress, or 100 if the trial saves each time.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                type: object
              initialCheckpoint:
                description: A folder relative to the claim or bucket, with or without a manifest, that trials start from at iteration 0. It is never changed or deleted.
                maxLength: 768
                type: string
                x-kubernetes-validations:
                - message: must not contain ..
                  rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                - message: must name a folder inside the claim or bucket
                  rule: '!self.matches(''^([.]?/)*[.]?$'')'
                - message: must be relative to the claim or bucket, not a URL
                  rule: '!self.contains(''://'')'
                - message: must not contain control characters
                  rule: '!self.matches(''[[:cntrl:]]'')'
              metrics:
                default:
                  ranks: All
                description: How reports are gathered.
                properties:
                  ranks:
                    default: All
                    description: 'All: an iteration ends when every rank has reported. First: rank 0 alone reports. Either way, rank 0''s values count.'
                    enum:
                    - All
                    - First
                    type: string
                  stdout:
                    description: Reads reports from what rank 0 prints, for a program that knows nothing of Cultivar. A line that holds the objective is a report. For its checkpoints, see checkpoints.files.
                    properties:
                      pattern:
                        description: A regular expression. Each named group is a metric. If none is named, two outermost groups are a name and its value, and one is the objective. Without it, name=value pairs, JSON and printed Python dicts are read.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    type: object
                  step:
                    description: The printed number that is the program's own counter, such as epoch. Lines with one value of it are one iteration, and a program that resumes by itself keeps its earlier results. It needs stdout.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              objective:
                description: The metric that trials and checkpoints are ranked by. Its goal can be changed, and its metric until a trial has a score.
                properties:
                  constraints:
                    description: CEL expressions, as in stop.when, that must be true of a result, such as `size_mb <= 150`. One that breaks any is never best, on the front or a donor. They can't be changed.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 8
                    type: array
                  goal:
                    description: The Experiment ends once a trial's score is at least this good.
                    format: double
                    type: number
                  metric:
                    description: The name that the program reports it under.
                    maxLength: 256
                    minLength: 1
                    type: string
                  mode:
                    description: Maximize or Minimize. NaN and infinities are the worst either way.
                    enum:
                    - Maximize
                    - Minimize
                    - maximize
                    - minimize
                    - max
                    - min
                    type: string
                  others:
                    description: Further objectives. status.pareto then lists the trials that no other beats by all of them. They can't be changed.
                    items:
                      properties:
                        metric:
                          description: The name that the program reports it under, in the same report as objective.metric.
                          maxLength: 256
                          minLength: 1
                          type: string
                        mode:
                          description: Maximize or Minimize.
                          enum:
                          - Maximize
                          - Minimize
                          - maximize
                          - minimize
                          - max
                          - min
                          type: string
                      required:
                      - metric
                      - mode
                      type: object
                    maxItems: 4
                    type: array
                  score:
                    default: Best
                    description: 'Which value is a trial''s score. Best: the best that has a checkpoint behind it or, without checkpoints, the best reported. Last: the latest.'
                    enum:
                    - Best
                    - Last
                    type: string
                required:
                - metric
                - mode
                type: object
              parallelism:
                default: 4
                description: How many trials run at once. A larger PBT population takes turns.
                format: int32
                maximum: 10000.0
                minimum: 1.0
                type: integer
              parameters:
                description: The search space. Each parameter has exactly one of float, int, normal, choice, grid, value and expression. It can't be changed.
                items:
                  properties:
                    choice:
                      description: One of these JSON values, drawn at random. PBT moves to a neighbour in the list, so keep it in order.
                      items:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 1024
                      minItems: 1
                      type: array
                    expression:
                      description: A value computed from other parameters, in CEL, such as `6400 / batch_size`. It is computed again after a mutation, and is absent where it reads an inactive parameter.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    float:
                      description: A float from min to max, both included.
                      properties:
                        log:
                          default: false
                          description: Draw evenly on a log scale. min must then be above 0.
                          type: boolean
                        max:
                          description: The greatest value. Equal to min, it makes a constant.
                          format: double
                          type: number
                        min:
                          description: The least value.
                          format: double
                          type: number
                        step:
                          description: Only min, min + step and so on are used.
                          exclusiveMinimum: true
                          format: double
                          minimum: 0.0
                          type: number
                      required:
                      - max
                      - min
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .min
                        message: must not be above max
                        rule: self.min <= self.max
                      - fieldPath: .min
                        message: must be above 0 on a log scale
                        rule: '!self.log || self.min > 0.0'
                    grid:
                      description: Every one of these JSON values is tried. PBT doesn't mutate it.
                      items:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 1024
                      minItems: 1
                      type: array
                    int:
                      description: An integer from min to max, both included.
                      properties:
                        log:
                          default: false
                          description: Draw evenly on a log scale. min must then be above 0.
                          type: boolean
                        max:
                          description: The greatest value. Equal to min, it makes a constant.
                          format: int64
                          maximum: 1000000000000000.0
                          minimum: -1000000000000000.0
                          type: integer
                        min:
                          description: The least value.
                          format: int64
                          maximum: 1000000000000000.0
                          minimum: -1000000000000000.0
                          type: integer
                        step:
                          description: Only min, min + step and so on are used.
                          format: int64
                          minimum: 1.0
                          type: integer
                      required:
                      - max
                      - min
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .min
                        message: must not be above max
                        rule: self.min <= self.max
                      - fieldPath: .min
                        message: must be above 0 on a log scale
                        rule: '!self.log || self.min > 0'
                    mutable:
                      default: true
                      description: False makes a PBT clone take its donor's value unchanged, as a parameter that shapes the model needs.
                      type: boolean
                    name:
                      description: 'The program sees it in CULTIVAR_PARAMS and as `PARAM_<name>`, and `${params.<name>}` stands for it in the first container''s command, args and env, and in any container''s image and resources. In CULTIVAR_PARAMS, a name with dots is nested: `a.b` is `b` inside `a`.'
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                      type: string
                    normal:
                      description: A float from a normal distribution, cut off four standard deviations from the mean.
                      properties:
                        mean:
                          description: The centre.
                          format: double
                          type: number
                        std:
                          description: The standard deviation.
                          exclusiveMinimum: true
                          format: double
                          minimum: 0.0
                          type: number
                        step:
                          description: Draws are rounded to multiples of this.
                          exclusiveMinimum: true
                          format: double
                          minimum: 0.0
                          type: number
                      required:
                      - mean
                      - std
                      type: object
                    prior:
                      description: Where you expect the best value. It is tried first, and more trials are drawn around it unless results speak against it. It needs an objective.
                      properties:
                        confidence:
                          default: Medium
                          description: 'How closely draws keep to it: Low, Medium or High.'
                          enum:
                          - Low
                          - Medium
                          - High
                          type: string
                        value:
                          description: One that the parameter can take.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    type:
                      description: 'Float or Int: what the numbers of a choice, grid or value are given as. Kubernetes stores 1.0 as 1, so without Float the program gets an integer.'
                      enum:
                      - Float
                      - Int
                      - null
                      type: string
                    value:
                      description: 'The same JSON value for every trial. For null, use `choice: [null]`.'
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: 'A condition on other parameters, in CEL, such as `optimizer == ''sgd''`. Where it is false, or reads an inactive parameter, this one is inactive: the trial has no value for it.'
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: needs exactly one of float, int, normal, choice, grid, value and expression
                    rule: '(has(dyn(self).float) ? 1 : 0) + (has(dyn(self).int) ? 1 : 0) + (has(dyn(self).normal) ? 1 : 0) + (has(dyn(self).choice) ? 1 : 0) + (has(dyn(self).grid) ? 1 : 0) + (has(dyn(self).value) ? 1 : 0) + (has(dyn(self).expression) ? 1 : 0) == 1'
                  - fieldPath: .type
                    message: is only for a choice, a grid or a value
                    rule: '!has(self.type) || has(dyn(self).choice) || has(dyn(self).grid) || has(dyn(self).value)'
                maxItems: 128
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              scheduler:
                description: 'What steers trials while they run: exactly one of pbt, pb2, asha, median and replay. Without one, each runs to its end. It can''t be changed.'
                properties:
                  asha:
                    description: 'Asynchronous successive halving: at each rung only the best share of the trials goes on. It needs an objective.'
                    properties:
                      brackets:
                        default: 1
                        description: Trials are spread over this many brackets, each of which starts one rung higher than the one before.
                        format: int32
                        maximum: 16.0
                        minimum: 1.0
                        type: integer
                      gracePeriod:
                        default: 1
                        description: The iteration of the lowest rung.
                        format: int64
                        minimum: 1.0
                        type: integer
                      maxIterations:
                        default: 100
                        description: Where trials end if stop.iterations is not set.
                        format: int64
                        minimum: 1.0
                        type: integer
                      promote:
                        description: True makes a trial save and pause at a rung, and go on once it is among the best there. That reaches a good model in fewer iterations. Without storage or checkpoints, trials are stopped as usual, with a warning.
                        type: boolean
                      reductionFactor:
                        default: 4
                        description: Each rung's iteration is this many times the one below, and one trial in this many passes it.
                        format: int32
                        maximum: 2147483647
                        minimum: 2.0
                        type: integer
                    type: object
                  median:
                    description: Stops a trial whose best score is worse than the median of the others' mean scores. It needs an objective.
                    properties:
                      gracePeriod:
                        default: 1
                        description: The iteration of the first comparison. Earlier scores play no part.
                        format: int64
                        minimum: 1.0
                        type: integer
                      interval:
                        default: 1
                        description: Iterations from one comparison to the next.
                        format: int64
                        minimum: 1.0
                        type: integer
                      minSamples:
                        default: 3
                        description: How many other trials must have come as far before one is stopped.
                        format: int32
                        maximum: 2147483647
                        minimum: 1.0
                        type: integer
                    type: object
                  pb2:
                    description: 'Population based bandits: as pbt, but a model of the whole population''s progress chooses a clone''s parameters. It needs an objective and storage.'
                    properties:
                      burnIn:
                        description: No round comes before this many iterations, or this duration of training.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of iterations, or a duration such as 90s or 1h30m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,7}(ms|s|m|h|d))+$'')'
                      interval:
                        default: 1
                        description: 'From one round to the next: a number of iterations, or a duration of training such as 10m.'
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of iterations, or a duration such as 90s or 1h30m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,7}(ms|s|m|h|d))+$'')'
                        - message: must be above 0
                          rule: 'type(self) == int ? self > 0 : self.matches(''[1-9]'')'
                      quantile:
                        default: 0.25
                        description: 'The share of the population that is replaced in a round, and the share that donates: above 0, up to 0.5.'
                        exclusiveMinimum: true
                        format: double
                        maximum: 0.5
                        minimum: 0.0
                        type: number
                      synchronous:
                        default: true
                        description: True makes trials wait for each other, so that they are compared after the same amount of training. False compares each with the others' last scores.
                        type: boolean
                    type: object
                  pbt:
                    description: 'Population based training: at each round the worst trials take over the state of the best, with mutated parameters. It needs an objective and storage.'
                    properties:
                      burnIn:
                        description: No round comes before this many iterations, or this duration of training.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of iterations, or a duration such as 90s or 1h30m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,7}(ms|s|m|h|d))+$'')'
                      factors:
                        default:
                        - 1.2
                        - 0.8
                        description: A number moves by one of these factors, and stays within its range and on its steps.
                        items:
                          format: double
                          type: number
                          x-kubernetes-validations:
                          - message: must be above 0
                            rule: self > 0.0
                        maxItems: 16
                        minItems: 1
                        type: array
                      interval:
                        default: 1
                        description: 'From one round to the next: a number of iterations, or a duration of training such as 10m.'
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of iterations, or a duration such as 90s or 1h30m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,7}(ms|s|m|h|d))+$'')'
                        - message: must be above 0
                          rule: 'type(self) == int ? self > 0 : self.matches(''[1-9]'')'
                      quantile:
                        default: 0.25
                        description: 'The share of the population that is replaced in a round, and the share that donates: above 0, up to 0.5.'
                        exclusiveMinimum: true
                        format: double
                        maximum: 0.5
                        minimum: 0.0
                        type: number
                      resampleProbability:
                        default: 0.25
                        description: The chance, for each parameter, that a clone draws it afresh instead of moving the donor's value.
                        format: double
                        maximum: 1.0
                        minimum: 0.0
                        type: number
                      synchronous:
                        default: true
                        description: True makes trials wait for each other, so that they are compared after the same amount of training. False compares each with the others' last scores.
                        type: boolean
                    type: object
                  replay:
                    description: Trains one trial from the start on the parameter schedule that an earlier pbt or pb2 run found. It needs storage.
                    properties:
                      checkpoint:
                        description: The folder of a checkpoint of the earlier run, relative to the same claim or bucket, such as its status.best.checkpoint.
                        maxLength: 768
                        type: string
                        x-kubernetes-validations:
                        - message: must not contain ..
                          rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                        - message: must name a folder inside the claim or bucket
                          rule: '!self.matches(''^([.]?/)*[.]?$'')'
                        - message: must be relative to the claim or bucket, not a URL
                          rule: '!self.contains(''://'')'
                        - message: must not contain control characters
                          rule: '!self.matches(''[[:cntrl:]]'')'
                    required:
                    - checkpoint
                    type: object
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of pbt, pb2, asha, median and replay
                  rule: '(has(dyn(self).pbt) ? 1 : 0) + (has(dyn(self).pb2) ? 1 : 0) + (has(dyn(self).asha) ? 1 : 0) + (has(dyn(self).median) ? 1 : 0) + (has(dyn(self).replay) ? 1 : 0) == 1'
              search:
                default:
                  algorithm: Random
                  samples: 1
                description: How the trials' starting parameters are chosen. Only from can be changed, and samples raised.
                properties:
                  algorithm:
                    default: Random
                    description: Auto picks the one that does best with this scheduler and this many samples. Random and Sobol ignore results, and Sobol covers the space more evenly. TPE, Bayesian and Forest learn from results, once ten trials have a score, and need an objective. Forest also learns from trials that are still running.
                    enum:
                    - Random
                    - Sobol
                    - TPE
                    - Bayesian
                    - Forest
                    - Auto
                    - random
                    - sobol
                    - tpe
                    - bayesian
                    - forest
                    - auto
                    type: string
                  from:
                    description: Earlier Experiments to learn from, each by exactly one of experiment and path. Their five best are tried first, after the points, and count as samples. It needs an objective.
                    items:
                      properties:
                        experiment:
                          description: An Experiment of this namespace, which is waited for while it runs. One that has been deleted is looked for in its default folder of this claim or bucket.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                          type: string
                        path:
                          description: An Experiment's folder, relative to this claim or bucket.
                          maxLength: 768
                          type: string
                          x-kubernetes-validations:
                          - message: must not contain ..
                            rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                          - message: must name a folder inside the claim or bucket
                            rule: '!self.matches(''^([.]?/)*[.]?$'')'
                          - message: must be relative to the claim or bucket, not a URL
                            rule: '!self.contains(''://'')'
                          - message: must not contain control characters
                            rule: '!self.matches(''[[:cntrl:]]'')'
                        reuse:
                          description: 'True says that the task is the same: the same data, code and objective. Its scores then count here, and its trials are not trained again.'
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of experiment and path
                        rule: has(self.experiment) != has(self.path)
                    maxItems: 4
                    type: array
                  points:
                    description: Maps of parameter values to try first. They count as samples. What a point leaves out is drawn, and it runs with every value of a grid that it leaves out, wherever the parameters that it names are active.
                    items:
                      additionalProperties:
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      maxProperties: 128
                      type: object
                    maxItems: 256
                    type: array
                  samples:
                    default: 1
                    description: Trials for each combination of grid values. A finite space is not drawn twice, except to fill a PBT population. With nothing to draw, samples are repeats under different seeds.
                    format: int64
                    maximum: 1000000.0
                    minimum: 1.0
                    type: integer
                    x-kubernetes-validations:
                    - message: can only be raised
                      rule: self >= oldSelf
                  seed:
                    description: Makes the draws, PBT's choices and the trials' own seeds repeatable. Without it one is drawn, and shown in status.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                type: object
              stop:
                default: {}
                description: When a trial ends, if its program doesn't exit first, and when the Experiment runs out of time or budget.
                properties:
                  experimentTime:
                    description: The Experiment ends once it has run for this long, such as 1d. Time spent suspended is not counted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                      rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                  gpuHours:
                    description: The same for the hours that worker pods hold GPUs, summed over the GPUs, as status.usage counts them.
                    exclusiveMinimum: true
                    format: double
                    minimum: 0.0
                    type: number
                  iterations:
                    description: A trial succeeds with this report. Raising it continues the trials that reached it.
                    format: int64
                    minimum: 1.0
                    type: integer
                  plateau:
                    description: Stops a trial whose metric has levelled off.
                    properties:
                      gracePeriod:
                        default: 4
                        description: No trial is stopped before this iteration.
                        format: int64
                        minimum: 0.0
                        type: integer
                      metric:
                        description: The metric that is watched. The default is the objective's.
                        maxLength: 256
                        minLength: 1
                        type: string
                      mode:
                        description: 'Which side of the threshold is good: Maximize or Minimize. For the objective''s metric, the default is its mode.'
                        enum:
                        - Maximize
                        - Minimize
                        - null
                        - maximize
                        - minimize
                        - max
                        - min
                        type: string
                      std:
                        default: 0.01
                        description: The metric has levelled off when the standard deviation of its latest values is below this.
                        exclusiveMinimum: true
                        format: double
                        minimum: 0.0
                        type: number
                      threshold:
                        description: Only a trial whose latest value is at least this good is stopped.
                        format: double
                        type: number
                      window:
                        default: 4
                        description: How many of the latest values are looked at.
                        format: int32
                        maximum: 1024.0
                        minimum: 2.0
                        type: integer
                    type: object
                  totalIterations:
                    description: A budget for the iterations of all trials together. No trial starts or is promoted that it couldn't finish, and any that still run when it is spent are stopped.
                    format: int64
                    minimum: 1.0
                    type: integer
                  trialDeadline:
                    description: 'As trialTime, but without waiting for a report: the trial is interrupted, and stopped, even in its first iteration.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                      rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                  trialTime:
                    description: A trial is stopped once it has trained for this long, such as 2h. Time spent waiting is not counted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                      rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                    - message: must be above 0
                      rule: self.matches('[1-9]')
                  when:
                    description: A trial is stopped at the first report for which any of these CEL expressions is true. They see iteration, params, and the metrics by bare name or as `metrics["eval/loss"]`.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                type: object
              storage:
                description: 'Where checkpoints, results and output go: exactly one of pvc and s3. Without it nothing is saved.'
                properties:
                  path:
                    description: The Experiment's folder in the claim or bucket. The default is `<namespace>/<name>`. Once the folder has been opened, neither this nor the claim, bucket or endpoint can be changed.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must not contain ..
                      rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                    - message: must name a folder inside the claim or bucket
                      rule: '!self.matches(''^([.]?/)*[.]?$'')'
                    - message: must be relative to the claim or bucket, not a URL
                      rule: '!self.contains(''://'')'
                    - message: must not contain control characters
                      rule: '!self.matches(''[[:cntrl:]]'')'
                  pvc:
                    description: A PersistentVolumeClaim. It must be ReadWriteMany if workers run on more than one node.
                    properties:
                      claimName:
                        description: A claim in the Experiment's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - claimName
                    type: object
                  reclaim:
                    default: Retain
                    description: 'What deleting the Experiment does to its folder: Retain or Delete.'
                    enum:
                    - Retain
                    - Delete
                    type: string
                  resume:
                    default: Auto
                    description: What to do with an earlier Experiment's folder. Auto continues it, if objective, parameters, search and scheduler match. Never starts a fresh folder beside it. Required fails if there is none. IfUnchanged is Auto where the same pod template and image have run, and otherwise Never.
                    enum:
                    - Auto
                    - Never
                    - Required
                    - IfUnchanged
                    type: string
                  s3:
                    description: A bucket of S3 or a compatible store.
                    properties:
                      bucket:
                        description: The bucket's name, without s3://. It must exist.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      caBundle:
                        description: Certificates to trust beside the usual ones, as PEM text.
                        maxLength: 65536
                        type: string
                        x-kubernetes-validations:
                        - message: must be PEM text, not base64
                          rule: self.contains('-----BEGIN CERTIFICATE-----')
                      endpoint:
                        description: The URL of a store other than AWS, starting with http:// or https://.
                        maxLength: 512
                        pattern: ^https?://[^/\s]\S*$
                        type: string
                      pathStyle:
                        description: Put the bucket in the URL's path instead of its host name. The default is true with an endpoint.
                        type: boolean
                      region:
                        description: The bucket's region.
                        maxLength: 64
                        minLength: 1
                        type: string
                      secretName:
                        description: A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN. Without it the pod's own identity is used.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                    required:
                    - bucket
                    type: object
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of pvc and s3
                  rule: has(self.pvc) != has(self.s3)
              suspend:
                default: false
                description: True saves the running trials and removes the worker pods. False again continues.
                type: boolean
              tracking:
                description: Gives a program's own W&B and MLflow calls one run for each trial, and can copy results to MLflow. It needs storage.
                properties:
                  mlflow:
                    description: Copies each trial's parameters, metrics and state to a run of its own, under one run for the Experiment.
                    properties:
                      experiment:
                        description: The MLflow experiment that holds the runs. By default it has this Experiment's name.
                        maxLength: 256
                        minLength: 1
                        type: string
                      secretName:
                        description: A Secret with the key MLFLOW_TRACKING_TOKEN, or with MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.
                        maxLength: 253
                        minLength: 1
                        type: string
                      uri:
                        description: The tracking server, as the pods reach it. It starts with http:// or https://.
                        maxLength: 1024
                        type: string
                      waitForRun:
                        description: How long a trial's first start may wait for the server to make its run, which the program gets in MLFLOW_RUN_ID. The default is 1s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m
                          rule: self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')
                    required:
                    - uri
                    type: object
                type: object
              workers:
                description: The pods that train.
                properties:
                  helper:
                    description: Where helper pods go, in place of the template's node selector, affinities and tolerations. They only reach the store, and need no GPU.
                    properties:
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: As in a pod.
                        type: object
                      tolerations:
                        description: As in a pod.
                        items:
                          description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                          properties:
                            effect:
                              description: Effect indicates the taint effect to match. Empty means match all taint effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                              type: string
                            key:
                              description: Key is the taint key that the toleration applies to. Empty means match all taint keys. If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                              type: string
                            operator:
                              description: Operator represents a key's relationship to the value. Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal. Exists is equivalent to wildcard for value, so that a pod can tolerate all taints of a particular category. Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                              type: string
                            tolerationSeconds:
                              description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default, it is not set, which means tolerate the taint forever (do not evict). Zero and negative values will be treated as 0 (evict immediately) by the system.
                              format: int64
                              type: integer
                            value:
                              description: Value is the taint value the toleration matches to. If the operator is Exists, the value should be empty, otherwise just a regular string.
                              type: string
                          type: object
                        maxItems: 64
                        type: array
                    type: object
                  launcher:
                    default: Agent
                    description: 'Agent: the command is started once for each rank. External: once in each pod, with PET_* set, and it starts that pod''s ranks, as torchrun does.'
                    enum:
                    - Agent
                    - External
                    type: string
                  placement:
                    description: 'Pack: a group''s pods share one node. Spread: each is on a different node. Without it the scheduler chooses.'
                    enum:
                    - Pack
                    - Spread
                    - null
                    type: string
                  processesPerPod:
                    default: 1
                    description: A trial's ranks in each pod, usually one for each of its GPUs.
                    format: int32
                    maximum: 64.0
                    minimum: 1.0
                    type: integer
                  replicas:
                    default: 1
                    description: Pods in each worker group. A trial runs on all the pods of one group.
                    format: int32
                    maximum: 4096.0
                    minimum: 1.0
                    type: integer
                  reuse:
                    default: Pod
                    description: 'What outlives a trial. Pod: the next starts as a new process in the same pods. Process: a program that uses an SDK''s run loop takes the next itself. Never: each trial gets new pods.'
                    enum:
                    - Pod
                    - Process
                    - Never
                    type: string
                  setup:
                    description: A command that runs once in each pod, before its first trial, such as [pip, install, -r, requirements.txt]. It starts in the pod's copy of code, if there is one.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 256
                    type: array
                  template:
                    description: An ordinary pod template. Its first container trains, and needs a command. A parameter may be used in an image or in resources if it is always active, and trials that differ there get different pods.
                    properties:
                      metadata:
                        description: Standard object's metadata.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations is an unstructured key value map stored with a resource that may be set by external tools to store and retrieve arbitrary metadata.
                            type: object
                          creationTimestamp:
                            description: CreationTimestamp is a timestamp representing the server time when this object was created.
                            format: date-time
                            type: string
                          labels:
                            additionalProperties:
                              type: string
                            description: Map of string keys and values that can be used to organize and categorize (scope and select) objects.
                            type: object
                          name:
                            description: Name must be unique within a namespace.
                            type: string
                        type: object
                      spec:
                        description: Specification of the desired behavior of the pod.
                        properties:
                          activeDeadlineSeconds:
                            description: Optional duration in seconds the pod may be active on the node relative to StartTime before the system will actively try to mark it failed and kill associated containers.
                            format: int64
                            type: integer
                          affinity:
                            description: If specified, the pod's scheduling constraints
                            properties:
                              nodeAffinity:
                                description: Describes node affinity scheduling rules for the pod.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      properties:
                                        preference:
                                          description: A node selector term, associated with the corresponding weight.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        weight:
                                          description: Weight associated with matching the corresponding nodeSelectorTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - preference
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    properties:
                                      nodeSelectorTerms:
                                        description: Required. A list of node selector terms.
                                        items:
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: Represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: An array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        type: array
                                    required:
                                    - nodeSelectorTerms
                                    type: object
                                type: object
                              podAffinity:
                                description: Describes pod affinity scheduling rules (e.g. co-locate this pod in the same node, zone, etc.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: A label query over a set of resources, in this case pods.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: A label query over the set of namespaces that the term applies to.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: namespaces specifies a static list of namespace names that the term applies to.
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    items:
                                      properties:
                                        labelSelector:
                                          description: A label query over a set of resources, in this case pods.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: A label query over the set of namespaces that the term applies to.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: namespaces specifies a static list of namespace names that the term applies to.
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                              podAntiAffinity:
                                description: Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in the same node, zone, etc.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: The scheduler will prefer to schedule pods to nodes that satisfy the anti-affinity expressions specified by this field, but it may choose a node that violates one or more of the expressions.
                                    items:
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: A label query over a set of resources, in this case pods.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: A label query over the set of namespaces that the term applies to.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: namespaces specifies a static list of namespace names that the term applies to.
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: weight associated with matching the corresponding podAffinityTerm, in the range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: If the anti-affinity requirements specified by this field are not met at scheduling time, the pod will not be scheduled onto the node.
                                    items:
                                      properties:
                                        labelSelector:
                                          description: A label query over a set of resources, in this case pods.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: MatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: MismatchLabelKeys is a set of pod label keys to select which pods will be taken into consideration.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: A label query over the set of namespaces that the term applies to.
                                          properties:
                                            matchExpressions:
                                              description: matchExpressions is a list of label selector requirements.
                                              items:
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: operator represents a key's relationship to a set of values.
                                                    type: string
                                                  values:
                                                    description: values is an array of string values.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: matchLabels is a map of {key,value} pairs.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: namespaces specifies a static list of namespace names that the term applies to.
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching the labelSelector in the specified namespaces, where co-located is defined as running on a node whose value of the label with key topologyKey matches that of any node on which any of the selected pods is running.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                            type: object
                          automountServiceAccountToken:
                            description: AutomountServiceAccountToken indicates whether a service account token should be automatically mounted.
                            type: boolean
                          containers:
                            description: List of containers belonging to the pod.
                            items:
                              properties:
                                args:
                                  description: Arguments to the entrypoint.
                                  items:
                                    type: string
                                  type: array
                                command:
                                  description: Entrypoint array.
                                  items:
                                    type: string
                                  type: array
                                env:
                                  description: List of environment variables to set in the container.
                                  items:
                                    properties:
                                      name:
                                        description: Name of the environment variable.
                                        type: string
                                      value:
                                        description: Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables.
                                        type: string
                                      valueFrom:
                                        description: Source for the environment variable's value.
                                        properties:
                                          configMapKeyRef:
                                            description: Selects a key of a ConfigMap.
                                            properties:
                                              key:
                                                description: The key to select from the ConfigMap's Data field.
                                                type: string
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: Specify whether the ConfigMap or its key must be defined
                                                type: boolean
                                            required:
                                            - key
                                            - name
                                            type: object
                                          fieldRef:
                                            description: 'Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`, `metadata.annotations[''<KEY>'']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.'
                                            properties:
                                              apiVersion:
                                                description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                type: string
                                              fieldPath:
                                                description: Path of the field to select in the specified API version.
                                                type: string
                                            required:
                                            - fieldPath
                                            type: object
                                          fileKeyRef:
                                            description: FileKeyRef selects a key of the env file.
                                            properties:
                                              key:
                                                description: The key within the env file.
                                                type: string
                                              optional:
                                                description: Specify whether the file or its key must be defined.
                                                type: boolean
                                              path:
                                                description: The path within the volume from which to select the file.
                                                type: string
                                              volumeName:
                                                description: The name of the volume mount containing the env file.
                                                type: string
                                            required:
                                            - key
                                            - path
                                            - volumeName
                                            type: object
                                          resourceFieldRef:
                                            description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.'
                                            properties:
                                              containerName:
                                                description: 'Container name: required for volumes, optional for env vars'
                                                type: string
                                              divisor:
                                                description: Specifies the output format of the exposed resources, defaults to "1"
                                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                x-kubernetes-preserve-unknown-fields: true
                                              resource:
                                                description: 'Required: resource to select'
                                                type: string
                                            required:
                                            - resource
                                            type: object
                                          secretKeyRef:
                                            description: Selects a key of a secret in the pod's namespace
                                            properties:
                                              key:
                                                description: The key of the secret to select from.
                                                type: string
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: Specify whether the Secret or its key must be defined
                                                type: boolean
                                            required:
                                            - key
                                            - name
                                            type: object
                                        type: object
                                    required:
                                    - name
                                    type: object
                                  type: array
                                envFrom:
                                  description: List of sources to populate environment variables in the container.
                                  items:
                                    properties:
                                      configMapRef:
                                        description: The ConfigMap to select from
                                        properties:
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the ConfigMap must be defined
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                      prefix:
                                        description: Optional text to prepend to the name of each environment variable.
                                        type: string
                                      secretRef:
                                        description: The Secret to select from
                                        properties:
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the Secret must be defined
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                    type: object
                                  type: array
                                image:
                                  description: Container image name.
                                  type: string
                                imagePullPolicy:
                                  description: Image pull policy.
                                  type: string
                                lifecycle:
                                  description: Actions that the management system should take in response to container lifecycle events.
                                  properties:
                                    postStart:
                                      description: PostStart is called immediately after a container is created.
                                      properties:
                                        exec:
                                          description: Exec specifies a command to execute in the container.
                                          properties:
                                            command:
                                              description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        httpGet:
                                          description: HTTPGet specifies an HTTP GET request to perform.
                                          properties:
                                            host:
                                              description: Host name to connect to, defaults to the pod IP.
                                              type: string
                                            httpHeaders:
                                              description: Custom headers to set in the request.
                                              items:
                                                properties:
                                                  name:
                                                    description: The header field name.
                                                    type: string
                                                  value:
                                                    description: The header field value
                                                    type: string
                                                required:
                                                - name
                                                - value
                                                type: object
                                              type: array
                                            path:
                                              description: Path to access on the HTTP server.
                                              type: string
                                            port:
                                              description: Name or number of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                            protocol:
                                              description: Protocol selects the wire protocol for the probe connection.
                                              type: string
                                            scheme:
                                              description: Scheme to use for connecting to the host.
                                              type: string
                                          required:
                                          - port
                                          type: object
                                        sleep:
                                          description: Sleep represents a duration that the container should sleep.
                                          properties:
                                            seconds:
                                              description: Seconds is the number of seconds to sleep.
                                              format: int64
                                              type: integer
                                          required:
                                          - seconds
                                          type: object
                                        tcpSocket:
                                          description: Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept for backward compatibility.
                                          properties:
                                            host:
                                              description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                              type: string
                                            port:
                                              description: Number or name of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                          required:
                                          - port
                                          type: object
                                      type: object
                                    preStop:
                                      description: PreStop is called immediately before a container is terminated due to an API request or management event such as liveness/startup probe failure, preemption, resource contention, etc.
                                      properties:
                                        exec:
                                          description: Exec specifies a command to execute in the container.
                                          properties:
                                            command:
                                              description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        httpGet:
                                          description: HTTPGet specifies an HTTP GET request to perform.
                                          properties:
                                            host:
                                              description: Host name to connect to, defaults to the pod IP.
                                              type: string
                                            httpHeaders:
                                              description: Custom headers to set in the request.
                                              items:
                                                properties:
                                                  name:
                                                    description: The header field name.
                                                    type: string
                                                  value:
                                                    description: The header field value
                                                    type: string
                                                required:
                                                - name
                                                - value
                                                type: object
                                              type: array
                                            path:
                                              description: Path to access on the HTTP server.
                                              type: string
                                            port:
                                              description: Name or number of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                            protocol:
                                              description: Protocol selects the wire protocol for the probe connection.
                                              type: string
                                            scheme:
                                              description: Scheme to use for connecting to the host.
                                              type: string
                                          required:
                                          - port
                                          type: object
                                        sleep:
                                          description: Sleep represents a duration that the container should sleep.
                                          properties:
                                            seconds:
                                              description: Seconds is the number of seconds to sleep.
                                              format: int64
                                              type: integer
                                          required:
                                          - seconds
                                          type: object
                                        tcpSocket:
                                          description: Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept for backward compatibility.
                                          properties:
                                            host:
                                              description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                              type: string
                                            port:
                                              description: Number or name of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                          required:
                                          - port
                                          type: object
                                      type: object
                                    stopSignal:
                                      description: StopSignal defines which signal will be sent to a container when it is being stopped.
                                      type: string
                                  type: object
                                livenessProbe:
                                  description: Periodic probe of container liveness.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                name:
                                  description: Name of the container specified as a DNS_LABEL.
                                  type: string
                                ports:
                                  description: List of ports to expose from the container.
                                  items:
                                    properties:
                                      containerPort:
                                        description: Number of port to expose on the pod's IP address.
                                        format: int32
                                        type: integer
                                      hostIP:
                                        description: What host IP to bind the external port to.
                                        type: string
                                      hostPort:
                                        description: Number of port to expose on the host.
                                        format: int32
                                        type: integer
                                      name:
                                        description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                                        type: string
                                      protocol:
                                        description: Protocol for port.
                                        type: string
                                    required:
                                    - containerPort
                                    type: object
                                  type: array
                                readinessProbe:
                                  description: Periodic probe of container service readiness.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                resizePolicy:
                                  description: Resources resize policy for the container.
                                  items:
                                    properties:
                                      resourceName:
                                        description: Name of the resource to which this resource resize policy applies.
                                        type: string
                                      restartPolicy:
                                        description: Restart policy to apply when specified resource is resized.
                                        type: string
                                    required:
                                    - resourceName
                                    - restartPolicy
                                    type: object
                                  type: array
                                resources:
                                  description: Compute Resources required by this container.
                                  properties:
                                    claims:
                                      description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.
                                      items:
                                        properties:
                                          name:
                                            description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used.
                                            type: string
                                          request:
                                            description: Request is the name chosen for a request in the referenced claim.
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                    limits:
                                      additionalProperties:
                                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: Limits describes the maximum amount of compute resources allowed.
                                      type: object
                                    requests:
                                      additionalProperties:
                                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: Requests describes the minimum amount of compute resources required.
                                      type: object
                                  type: object
                                restartPolicy:
                                  description: RestartPolicy defines the restart behavior of individual containers in a pod.
                                  type: string
                                restartPolicyRules:
                                  description: Represents a list of rules to be checked to determine if the container should be restarted on exit.
                                  items:
                                    properties:
                                      action:
                                        description: Specifies the action taken on a container exit if the requirements are satisfied.
                                        type: string
                                      exitCodes:
                                        description: Represents the exit codes to check on container exits.
                                        properties:
                                          operator:
                                            description: Represents the relationship between the container exit code(s) and the specified values.
                                            type: string
                                          values:
                                            description: Specifies the set of values to check for container exit codes.
                                            items:
                                              format: int32
                                              type: integer
                                            type: array
                                        required:
                                        - operator
                                        type: object
                                    required:
                                    - action
                                    type: object
                                  type: array
                                securityContext:
                                  description: SecurityContext defines the security options the container should be run with.
                                  properties:
                                    allowPrivilegeEscalation:
                                      description: AllowPrivilegeEscalation controls whether a process can gain more privileges than its parent process.
                                      type: boolean
                                    appArmorProfile:
                                      description: appArmorProfile is the AppArmor options to use by this container.
                                      properties:
                                        localhostProfile:
                                          description: localhostProfile indicates a profile loaded on the node that should be used.
                                          type: string
                                        type:
                                          description: type indicates which kind of AppArmor profile will be applied.
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    capabilities:
                                      description: The capabilities to add/drop when running containers.
                                      properties:
                                        add:
                                          description: Added capabilities
                                          items:
                                            type: string
                                          type: array
                                        drop:
                                          description: Removed capabilities
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    privileged:
                                      description: Run container in privileged mode.
                                      type: boolean
                                    procMount:
                                      description: procMount denotes the type of proc mount to use for the containers.
                                      type: string
                                    readOnlyRootFilesystem:
                                      description: Whether this container has a read-only root filesystem.
                                      type: boolean
                                    runAsGroup:
                                      description: The GID to run the entrypoint of the container process.
                                      format: int64
                                      type: integer
                                    runAsNonRoot:
                                      description: Indicates that the container must run as a non-root user.
                                      type: boolean
                                    runAsUser:
                                      description: The UID to run the entrypoint of the container process.
                                      format: int64
                                      type: integer
                                    seLinuxOptions:
                                      description: The SELinux context to be applied to the container.
                                      properties:
                                        level:
                                          description: Level is SELinux level label that applies to the container.
                                          type: string
                                        role:
                                          description: Role is a SELinux role label that applies to the container.
                                          type: string
                                        type:
                                          description: Type is a SELinux type label that applies to the container.
                                          type: string
                                        user:
                                          description: User is a SELinux user label that applies to the container.
                                          type: string
                                      type: object
                                    seccompProfile:
                                      description: The seccomp options to use by this container.
                                      properties:
                                        localhostProfile:
                                          description: localhostProfile indicates a profile defined in a file on the node should be used.
                                          type: string
                                        type:
                                          description: type indicates which kind of seccomp profile will be applied.
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    windowsOptions:
                                      description: The Windows specific settings applied to all containers.
                                      properties:
                                        gmsaCredentialSpec:
                                          description: GMSACredentialSpec is where the GMSA admission webhook (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named by the GMSACredentialSpecName field.
                                          type: string
                                        gmsaCredentialSpecName:
                                          description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                          type: string
                                        hostProcess:
                                          description: HostProcess determines if a container should be run as a 'Host Process' container.
                                          type: boolean
                                        runAsUserName:
                                          description: The UserName in Windows to run the entrypoint of the container process.
                                          type: string
                                      type: object
                                  type: object
                                startupProbe:
                                  description: StartupProbe indicates that the Pod has successfully initialized.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                stdin:
                                  description: Whether this container should allocate a buffer for stdin in the container runtime.
                                  type: boolean
                                stdinOnce:
                                  description: Whether the container runtime should close the stdin channel after it has been opened by a single attach.
                                  type: boolean
                                terminationMessagePath:
                                  description: 'Optional: Path at which the file to which the container''s termination message will be written is mounted into the container''s filesystem.'
                                  type: string
                                terminationMessagePolicy:
                                  description: Indicate how the termination message should be populated.
                                  type: string
                                tty:
                                  description: Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                                  type: boolean
                                volumeDevices:
                                  description: volumeDevices is the list of block devices to be used by the container.
                                  items:
                                    properties:
                                      devicePath:
                                        description: devicePath is the path inside of the container that the device will be mapped to.
                                        type: string
                                      name:
                                        description: name must match the name of a persistentVolumeClaim in the pod
                                        type: string
                                    required:
                                    - devicePath
                                    - name
                                    type: object
                                  type: array
                                volumeMounts:
                                  description: Pod volumes to mount into the container's filesystem.
                                  items:
                                    properties:
                                      bindMountOptions:
                                        description: bindMountOptions is the list of additional bind mount options to apply when mounting this volume into the container.
                                        items:
                                          type: string
                                        type: array
                                      mountPath:
                                        description: Path within the container at which the volume should be mounted.
                                        type: string
                                      mountPropagation:
                                        description: mountPropagation determines how mounts are propagated from the host to container and the other way around.
                                        type: string
                                      name:
                                        description: This must match the Name of a Volume.
                                        type: string
                                      readOnly:
                                        description: Mounted read-only if true, read-write otherwise (false or unspecified).
                                        type: boolean
                                      recursiveReadOnly:
                                        description: RecursiveReadOnly specifies whether read-only mounts should be handled recursively.
                                        type: string
                                      subPath:
                                        description: Path within the volume from which the container's volume should be mounted.
                                        type: string
                                      subPathExpr:
                                        description: Expanded path within the volume from which the container's volume should be mounted.
                                        type: string
                                    required:
                                    - mountPath
                                    - name
                                    type: object
                                  type: array
                                workingDir:
                                  description: Container's working directory.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          dnsConfig:
                            description: Specifies the DNS parameters of a pod.
                            properties:
                              nameservers:
                                description: A list of DNS name server IP addresses.
                                items:
                                  type: string
                                type: array
                              options:
                                description: A list of DNS resolver options.
                                items:
                                  properties:
                                    name:
                                      description: Name is this DNS resolver option's name.
                                      type: string
                                    value:
                                      description: Value is this DNS resolver option's value.
                                      type: string
                                  type: object
                                type: array
                              searches:
                                description: A list of DNS search domains for host-name lookup.
                                items:
                                  type: string
                                type: array
                            type: object
                          dnsPolicy:
                            description: Set DNS policy for the pod.
                            type: string
                          enableServiceLinks:
                            description: EnableServiceLinks indicates whether information about services should be injected into pod's environment variables, matching the syntax of Docker links.
                            type: boolean
                          ephemeralContainers:
                            description: List of ephemeral containers run in this pod.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          evictionResponders:
                            description: evictionResponders reference responders that react to Evictions based on EvictionRequests.
                            items:
                              properties:
                                name:
                                  description: name allows you to identify the responder responding to the Eviction.
                                  type: string
                                priority:
                                  description: priority for this responder.
                                  format: int32
                                  type: integer
                              required:
                              - name
                              - priority
                              type: object
                            type: array
                          hostAliases:
                            description: HostAliases is an optional list of hosts and IPs that will be injected into the pod's hosts file if specified.
                            items:
                              properties:
                                hostnames:
                                  description: Hostnames for the above IP address.
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  description: IP address of the host file entry.
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          hostIPC:
                            description: Use the host's ipc namespace.
                            type: boolean
                          hostNetwork:
                            description: Host networking requested for this pod.
                            type: boolean
                          hostPID:
                            description: Use the host's pid namespace.
                            type: boolean
                          hostUsers:
                            description: Use the host's user namespace.
                            type: boolean
                          hostname:
                            description: Specifies the hostname of the Pod If not specified, the pod's hostname will be set to a system-defined value.
                            type: string
                          hostnameOverride:
                            description: HostnameOverride specifies an explicit override for the pod's hostname as perceived by the pod.
                            type: string
                          imagePullSecrets:
                            description: ImagePullSecrets is an optional list of references to secrets in the same namespace to use for pulling any of the images used by this PodSpec.
                            items:
                              properties:
                                name:
                                  description: Name of the referent.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            description: List of initialization containers belonging to the pod.
                            items:
                              properties:
                                args:
                                  description: Arguments to the entrypoint.
                                  items:
                                    type: string
                                  type: array
                                command:
                                  description: Entrypoint array.
                                  items:
                                    type: string
                                  type: array
                                env:
                                  description: List of environment variables to set in the container.
                                  items:
                                    properties:
                                      name:
                                        description: Name of the environment variable.
                                        type: string
                                      value:
                                        description: Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables.
                                        type: string
                                      valueFrom:
                                        description: Source for the environment variable's value.
                                        properties:
                                          configMapKeyRef:
                                            description: Selects a key of a ConfigMap.
                                            properties:
                                              key:
                                                description: The key to select from the ConfigMap's Data field.
                                                type: string
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: Specify whether the ConfigMap or its key must be defined
                                                type: boolean
                                            required:
                                            - key
                                            - name
                                            type: object
                                          fieldRef:
                                            description: 'Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`, `metadata.annotations[''<KEY>'']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.'
                                            properties:
                                              apiVersion:
                                                description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                type: string
                                              fieldPath:
                                                description: Path of the field to select in the specified API version.
                                                type: string
                                            required:
                                            - fieldPath
                                            type: object
                                          fileKeyRef:
                                            description: FileKeyRef selects a key of the env file.
                                            properties:
                                              key:
                                                description: The key within the env file.
                                                type: string
                                              optional:
                                                description: Specify whether the file or its key must be defined.
                                                type: boolean
                                              path:
                                                description: The path within the volume from which to select the file.
                                                type: string
                                              volumeName:
                                                description: The name of the volume mount containing the env file.
                                                type: string
                                            required:
                                            - key
                                            - path
                                            - volumeName
                                            type: object
                                          resourceFieldRef:
                                            description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.'
                                            properties:
                                              containerName:
                                                description: 'Container name: required for volumes, optional for env vars'
                                                type: string
                                              divisor:
                                                description: Specifies the output format of the exposed resources, defaults to "1"
                                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                x-kubernetes-preserve-unknown-fields: true
                                              resource:
                                                description: 'Required: resource to select'
                                                type: string
                                            required:
                                            - resource
                                            type: object
                                          secretKeyRef:
                                            description: Selects a key of a secret in the pod's namespace
                                            properties:
                                              key:
                                                description: The key of the secret to select from.
                                                type: string
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: Specify whether the Secret or its key must be defined
                                                type: boolean
                                            required:
                                            - key
                                            - name
                                            type: object
                                        type: object
                                    required:
                                    - name
                                    type: object
                                  type: array
                                envFrom:
                                  description: List of sources to populate environment variables in the container.
                                  items:
                                    properties:
                                      configMapRef:
                                        description: The ConfigMap to select from
                                        properties:
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the ConfigMap must be defined
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                      prefix:
                                        description: Optional text to prepend to the name of each environment variable.
                                        type: string
                                      secretRef:
                                        description: The Secret to select from
                                        properties:
                                          name:
                                            description: Name of the referent.
                                            type: string
                                          optional:
                                            description: Specify whether the Secret must be defined
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                    type: object
                                  type: array
                                image:
                                  description: Container image name.
                                  type: string
                                imagePullPolicy:
                                  description: Image pull policy.
                                  type: string
                                lifecycle:
                                  description: Actions that the management system should take in response to container lifecycle events.
                                  properties:
                                    postStart:
                                      description: PostStart is called immediately after a container is created.
                                      properties:
                                        exec:
                                          description: Exec specifies a command to execute in the container.
                                          properties:
                                            command:
                                              description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        httpGet:
                                          description: HTTPGet specifies an HTTP GET request to perform.
                                          properties:
                                            host:
                                              description: Host name to connect to, defaults to the pod IP.
                                              type: string
                                            httpHeaders:
                                              description: Custom headers to set in the request.
                                              items:
                                                properties:
                                                  name:
                                                    description: The header field name.
                                                    type: string
                                                  value:
                                                    description: The header field value
                                                    type: string
                                                required:
                                                - name
                                                - value
                                                type: object
                                              type: array
                                            path:
                                              description: Path to access on the HTTP server.
                                              type: string
                                            port:
                                              description: Name or number of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                            protocol:
                                              description: Protocol selects the wire protocol for the probe connection.
                                              type: string
                                            scheme:
                                              description: Scheme to use for connecting to the host.
                                              type: string
                                          required:
                                          - port
                                          type: object
                                        sleep:
                                          description: Sleep represents a duration that the container should sleep.
                                          properties:
                                            seconds:
                                              description: Seconds is the number of seconds to sleep.
                                              format: int64
                                              type: integer
                                          required:
                                          - seconds
                                          type: object
                                        tcpSocket:
                                          description: Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept for backward compatibility.
                                          properties:
                                            host:
                                              description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                              type: string
                                            port:
                                              description: Number or name of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                          required:
                                          - port
                                          type: object
                                      type: object
                                    preStop:
                                      description: PreStop is called immediately before a container is terminated due to an API request or management event such as liveness/startup probe failure, preemption, resource contention, etc.
                                      properties:
                                        exec:
                                          description: Exec specifies a command to execute in the container.
                                          properties:
                                            command:
                                              description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                        httpGet:
                                          description: HTTPGet specifies an HTTP GET request to perform.
                                          properties:
                                            host:
                                              description: Host name to connect to, defaults to the pod IP.
                                              type: string
                                            httpHeaders:
                                              description: Custom headers to set in the request.
                                              items:
                                                properties:
                                                  name:
                                                    description: The header field name.
                                                    type: string
                                                  value:
                                                    description: The header field value
                                                    type: string
                                                required:
                                                - name
                                                - value
                                                type: object
                                              type: array
                                            path:
                                              description: Path to access on the HTTP server.
                                              type: string
                                            port:
                                              description: Name or number of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                            protocol:
                                              description: Protocol selects the wire protocol for the probe connection.
                                              type: string
                                            scheme:
                                              description: Scheme to use for connecting to the host.
                                              type: string
                                          required:
                                          - port
                                          type: object
                                        sleep:
                                          description: Sleep represents a duration that the container should sleep.
                                          properties:
                                            seconds:
                                              description: Seconds is the number of seconds to sleep.
                                              format: int64
                                              type: integer
                                          required:
                                          - seconds
                                          type: object
                                        tcpSocket:
                                          description: Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept for backward compatibility.
                                          properties:
                                            host:
                                              description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                              type: string
                                            port:
                                              description: Number or name of the port to access on the container.
                                              x-kubernetes-int-or-string: true
                                          required:
                                          - port
                                          type: object
                                      type: object
                                    stopSignal:
                                      description: StopSignal defines which signal will be sent to a container when it is being stopped.
                                      type: string
                                  type: object
                                livenessProbe:
                                  description: Periodic probe of container liveness.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                name:
                                  description: Name of the container specified as a DNS_LABEL.
                                  type: string
                                ports:
                                  description: List of ports to expose from the container.
                                  items:
                                    properties:
                                      containerPort:
                                        description: Number of port to expose on the pod's IP address.
                                        format: int32
                                        type: integer
                                      hostIP:
                                        description: What host IP to bind the external port to.
                                        type: string
                                      hostPort:
                                        description: Number of port to expose on the host.
                                        format: int32
                                        type: integer
                                      name:
                                        description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                                        type: string
                                      protocol:
                                        description: Protocol for port.
                                        type: string
                                    required:
                                    - containerPort
                                    type: object
                                  type: array
                                readinessProbe:
                                  description: Periodic probe of container service readiness.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                resizePolicy:
                                  description: Resources resize policy for the container.
                                  items:
                                    properties:
                                      resourceName:
                                        description: Name of the resource to which this resource resize policy applies.
                                        type: string
                                      restartPolicy:
                                        description: Restart policy to apply when specified resource is resized.
                                        type: string
                                    required:
                                    - resourceName
                                    - restartPolicy
                                    type: object
                                  type: array
                                resources:
                                  description: Compute Resources required by this container.
                                  properties:
                                    claims:
                                      description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.
                                      items:
                                        properties:
                                          name:
                                            description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used.
                                            type: string
                                          request:
                                            description: Request is the name chosen for a request in the referenced claim.
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      type: array
                                    limits:
                                      additionalProperties:
                                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: Limits describes the maximum amount of compute resources allowed.
                                      type: object
                                    requests:
                                      additionalProperties:
                                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                        x-kubernetes-preserve-unknown-fields: true
                                      description: Requests describes the minimum amount of compute resources required.
                                      type: object
                                  type: object
                                restartPolicy:
                                  description: RestartPolicy defines the restart behavior of individual containers in a pod.
                                  type: string
                                restartPolicyRules:
                                  description: Represents a list of rules to be checked to determine if the container should be restarted on exit.
                                  items:
                                    properties:
                                      action:
                                        description: Specifies the action taken on a container exit if the requirements are satisfied.
                                        type: string
                                      exitCodes:
                                        description: Represents the exit codes to check on container exits.
                                        properties:
                                          operator:
                                            description: Represents the relationship between the container exit code(s) and the specified values.
                                            type: string
                                          values:
                                            description: Specifies the set of values to check for container exit codes.
                                            items:
                                              format: int32
                                              type: integer
                                            type: array
                                        required:
                                        - operator
                                        type: object
                                    required:
                                    - action
                                    type: object
                                  type: array
                                securityContext:
                                  description: SecurityContext defines the security options the container should be run with.
                                  properties:
                                    allowPrivilegeEscalation:
                                      description: AllowPrivilegeEscalation controls whether a process can gain more privileges than its parent process.
                                      type: boolean
                                    appArmorProfile:
                                      description: appArmorProfile is the AppArmor options to use by this container.
                                      properties:
                                        localhostProfile:
                                          description: localhostProfile indicates a profile loaded on the node that should be used.
                                          type: string
                                        type:
                                          description: type indicates which kind of AppArmor profile will be applied.
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    capabilities:
                                      description: The capabilities to add/drop when running containers.
                                      properties:
                                        add:
                                          description: Added capabilities
                                          items:
                                            type: string
                                          type: array
                                        drop:
                                          description: Removed capabilities
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    privileged:
                                      description: Run container in privileged mode.
                                      type: boolean
                                    procMount:
                                      description: procMount denotes the type of proc mount to use for the containers.
                                      type: string
                                    readOnlyRootFilesystem:
                                      description: Whether this container has a read-only root filesystem.
                                      type: boolean
                                    runAsGroup:
                                      description: The GID to run the entrypoint of the container process.
                                      format: int64
                                      type: integer
                                    runAsNonRoot:
                                      description: Indicates that the container must run as a non-root user.
                                      type: boolean
                                    runAsUser:
                                      description: The UID to run the entrypoint of the container process.
                                      format: int64
                                      type: integer
                                    seLinuxOptions:
                                      description: The SELinux context to be applied to the container.
                                      properties:
                                        level:
                                          description: Level is SELinux level label that applies to the container.
                                          type: string
                                        role:
                                          description: Role is a SELinux role label that applies to the container.
                                          type: string
                                        type:
                                          description: Type is a SELinux type label that applies to the container.
                                          type: string
                                        user:
                                          description: User is a SELinux user label that applies to the container.
                                          type: string
                                      type: object
                                    seccompProfile:
                                      description: The seccomp options to use by this container.
                                      properties:
                                        localhostProfile:
                                          description: localhostProfile indicates a profile defined in a file on the node should be used.
                                          type: string
                                        type:
                                          description: type indicates which kind of seccomp profile will be applied.
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    windowsOptions:
                                      description: The Windows specific settings applied to all containers.
                                      properties:
                                        gmsaCredentialSpec:
                                          description: GMSACredentialSpec is where the GMSA admission webhook (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named by the GMSACredentialSpecName field.
                                          type: string
                                        gmsaCredentialSpecName:
                                          description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                          type: string
                                        hostProcess:
                                          description: HostProcess determines if a container should be run as a 'Host Process' container.
                                          type: boolean
                                        runAsUserName:
                                          description: The UserName in Windows to run the entrypoint of the container process.
                                          type: string
                                      type: object
                                  type: object
                                startupProbe:
                                  description: StartupProbe indicates that the Pod has successfully initialized.
                                  properties:
                                    exec:
                                      description: Exec specifies a command to execute in the container.
                                      properties:
                                        command:
                                          description: Command is the command line to execute inside the container, the working directory for the command is root ('/') in the container's filesystem.
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    failureThreshold:
                                      description: Minimum consecutive failures for the probe to be considered failed after having succeeded.
                                      format: int32
                                      type: integer
                                    grpc:
                                      description: GRPC specifies a GRPC HealthCheckRequest.
                                      properties:
                                        mode:
                                          description: mode specifies the connection mode for the gRPC health probe.
                                          type: string
                                        port:
                                          description: Port number of the gRPC service.
                                          format: int32
                                          type: integer
                                        service:
                                          description: Service is the name of the service to place in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    httpGet:
                                      description: HTTPGet specifies an HTTP GET request to perform.
                                      properties:
                                        host:
                                          description: Host name to connect to, defaults to the pod IP.
                                          type: string
                                        httpHeaders:
                                          description: Custom headers to set in the request.
                                          items:
                                            properties:
                                              name:
                                                description: The header field name.
                                                type: string
                                              value:
                                                description: The header field value
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          description: Path to access on the HTTP server.
                                          type: string
                                        port:
                                          description: Name or number of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          description: Protocol selects the wire protocol for the probe connection.
                                          type: string
                                        scheme:
                                          description: Scheme to use for connecting to the host.
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    initialDelaySeconds:
                                      description: Number of seconds after the container has started before liveness probes are initiated.
                                      format: int32
                                      type: integer
                                    periodSeconds:
                                      description: How often (in seconds) to perform the probe.
                                      format: int32
                                      type: integer
                                    successThreshold:
                                      description: Minimum consecutive successes for the probe to be considered successful after having failed.
                                      format: int32
                                      type: integer
                                    tcpSocket:
                                      description: TCPSocket specifies a connection to a TCP port.
                                      properties:
                                        host:
                                          description: 'Optional: Host name to connect to, defaults to the pod IP.'
                                          type: string
                                        port:
                                          description: Number or name of the port to access on the container.
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                    terminationGracePeriodSeconds:
                                      description: Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                                      format: int64
                                      type: integer
                                    timeoutSeconds:
                                      description: Number of seconds after which the probe times out.
                                      format: int32
                                      type: integer
                                  type: object
                                stdin:
                                  description: Whether this container should allocate a buffer for stdin in the container runtime.
                                  type: boolean
                                stdinOnce:
                                  description: Whether the container runtime should close the stdin channel after it has been opened by a single attach.
                                  type: boolean
                                terminationMessagePath:
                                  description: 'Optional: Path at which the file to which the container''s termination message will be written is mounted into the container''s filesystem.'
                                  type: string
                                terminationMessagePolicy:
                                  description: Indicate how the termination message should be populated.
                                  type: string
                                tty:
                                  description: Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                                  type: boolean
                                volumeDevices:
                                  description: volumeDevices is the list of block devices to be used by the container.
                                  items:
                                    properties:
                                      devicePath:
                                        description: devicePath is the path inside of the container that the device will be mapped to.
                                        type: string
                                      name:
                                        description: name must match the name of a persistentVolumeClaim in the pod
                                        type: string
                                    required:
                                    - devicePath
                                    - name
                                    type: object
                                  type: array
                                volumeMounts:
                                  description: Pod volumes to mount into the container's filesystem.
                                  items:
                                    properties:
                                      bindMountOptions:
                                        description: bindMountOptions is the list of additional bind mount options to apply when mounting this volume into the container.
                                        items:
                                          type: string
                                        type: array
                                      mountPath:
                                        description: Path within the container at which the volume should be mounted.
                                        type: string
                                      mountPropagation:
                                        description: mountPropagation determines how mounts are propagated from the host to container and the other way around.
                                        type: string
                                      name:
                                        description: This must match the Name of a Volume.
                                        type: string
                                      readOnly:
                                        description: Mounted read-only if true, read-write otherwise (false or unspecified).
                                        type: boolean
                                      recursiveReadOnly:
                                        description: RecursiveReadOnly specifies whether read-only mounts should be handled recursively.
                                        type: string
                                      subPath:
                                        description: Path within the volume from which the container's volume should be mounted.
                                        type: string
                                      subPathExpr:
                                        description: Expanded path within the volume from which the container's volume should be mounted.
                                        type: string
                                    required:
                                    - mountPath
                                    - name
                                    type: object
                                  type: array
                                workingDir:
                                  description: Container's working directory.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          nodeName:
                            description: NodeName indicates in which node this pod is scheduled.
                            type: string
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: NodeSelector is a selector which must be true for the pod to fit on a node.
                            type: object
                          os:
                            description: Specifies the OS of the containers in the pod.
                            properties:
                              name:
                                description: Name is the name of the operating system.
                                type: string
                            required:
                            - name
                            type: object
                          overhead:
                            additionalProperties:
                              pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                              x-kubernetes-preserve-unknown-fields: true
                            description: Overhead represents the resource overhead associated with running a pod for a given RuntimeClass.
                            type: object
                          preemptionPolicy:
                            description: PreemptionPolicy is the Policy for preempting pods with lower priority.
                            type: string
                          priority:
                            description: The priority value.
                            format: int32
                            type: integer
                          priorityClassName:
                            description: If specified, indicates the pod's priority.
                            type: string
                          readinessGates:
                            description: If specified, all readiness gates will be evaluated for pod readiness.
                            items:
                              properties:
                                conditionType:
                                  description: ConditionType refers to a condition in the pod's condition list with matching type.
                                  type: string
                              required:
                              - conditionType
                              type: object
                            type: array
                          resourceClaims:
                            description: ResourceClaims defines which ResourceClaims must be allocated and reserved before the Pod is allowed to start.
                            items:
                              properties:
                                name:
                                  description: Name uniquely identifies this resource claim inside the pod.
                                  type: string
                                resourceClaimName:
                                  description: ResourceClaimName is the name of a ResourceClaim object in the same namespace as this pod.
                                  type: string
                                resourceClaimTemplateName:
                                  description: ResourceClaimTemplateName is the name of a ResourceClaimTemplate object in the same namespace as this pod.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          resources:
                            description: Resources is the total amount of CPU and Memory resources required by all containers in the pod.
                            properties:
                              claims:
                                description: Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.
                                items:
                                  properties:
                                    name:
                                      description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used.
                                      type: string
                                    request:
                                      description: Request is the name chosen for a request in the referenced claim.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Limits describes the maximum amount of compute resources allowed.
                                type: object
                              requests:
                                additionalProperties:
                                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Requests describes the minimum amount of compute resources required.
                                type: object
                            type: object
                          restartPolicy:
                            description: Restart policy for all containers within the pod.
                            type: string
                          runtimeClassName:
                            description: RuntimeClassName refers to a RuntimeClass object in the node.k8s.io group, which should be used to run this pod.
                            type: string
                          schedulerName:
                            description: If specified, the pod will be dispatched by specified scheduler.
                            type: string
                          schedulingGates:
                            description: SchedulingGates is an opaque list of values that if specified will block scheduling the pod.
                            items:
                              properties:
                                name:
                                  description: Name of the scheduling gate.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          schedulingGroup:
                            description: SchedulingGroup provides a reference to the immediate scheduling runtime grouping object that this Pod belongs to.
                            properties:
                              podGroupName:
                                description: PodGroupName specifies the name of the standalone PodGroup object that represents the runtime instance of this group.
                                type: string
                            type: object
                          securityContext:
                            description: SecurityContext holds pod-level security attributes and common container settings.
                            properties:
                              appArmorProfile:
                                description: appArmorProfile is the AppArmor options to use by the containers in this pod.
                                properties:
                                  localhostProfile:
                                    description: localhostProfile indicates a profile loaded on the node that should be used.
                                    type: string
                                  type:
                                    description: type indicates which kind of AppArmor profile will be applied.
                                    type: string
                                required:
                                - type
                                type: object
                              fsGroup:
                                description: A special supplemental group that applies to all containers in a pod.
                                format: int64
                                type: integer
                              fsGroupChangePolicy:
                                description: fsGroupChangePolicy defines behavior of changing ownership and permission of the volume before being exposed inside Pod.
                                type: string
                              runAsGroup:
                                description: The GID to run the entrypoint of the container process.
                                format: int64
                                type: integer
                              runAsNonRoot:
                                description: Indicates that the container must run as a non-root user.
                                type: boolean
                              runAsUser:
                                description: The UID to run the entrypoint of the container process.
                                format: int64
                                type: integer
                              seLinuxChangePolicy:
                                description: seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod.
                                type: string
                              seLinuxOptions:
                                description: The SELinux context to be applied to all containers.
                                properties:
                                  level:
                                    description: Level is SELinux level label that applies to the container.
                                    type: string
                                  role:
                                    description: Role is a SELinux role label that applies to the container.
                                    type: string
                                  type:
                                    description: Type is a SELinux type label that applies to the container.
                                    type: string
                                  user:
                                    description: User is a SELinux user label that applies to the container.
                                    type: string
                                type: object
                              seccompProfile:
                                description: The seccomp options to use by the containers in this pod.
                                properties:
                                  localhostProfile:
                                    description: localhostProfile indicates a profile defined in a file on the node should be used.
                                    type: string
                                  type:
                                    description: type indicates which kind of seccomp profile will be applied.
                                    type: string
                                required:
                                - type
                                type: object
                              supplementalGroups:
                                description: A list of groups applied to the first process run in each container, in addition to the container's primary GID and fsGroup (if specified).
                                items:
                                  format: int64
                                  type: integer
                                type: array
                              supplementalGroupsPolicy:
                                description: Defines how supplemental groups of the first container processes are calculated.
                                type: string
                              sysctls:
                                description: Sysctls hold a list of namespaced sysctls used for the pod.
                                items:
                                  properties:
                                    name:
                                      description: Name of a property to set
                                      type: string
                                    value:
                                      description: Value of a property to set
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              windowsOptions:
                                description: The Windows specific settings applied to all containers.
                                properties:
                                  gmsaCredentialSpec:
                                    description: GMSACredentialSpec is where the GMSA admission webhook (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named by the GMSACredentialSpecName field.
                                    type: string
                                  gmsaCredentialSpecName:
                                    description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                    type: string
                                  hostProcess:
                                    description: HostProcess determines if a container should be run as a 'Host Process' container.
                                    type: boolean
                                  runAsUserName:
                                    description: The UserName in Windows to run the entrypoint of the container process.
                                    type: string
                                type: object
                            type: object
                          serviceAccount:
                            description: DeprecatedServiceAccount is a deprecated alias for ServiceAccountName.
                            type: string
                          serviceAccountName:
                            description: ServiceAccountName is the name of the ServiceAccount to use to run this pod.
                            type: string
                          setHostnameAsFQDN:
                            description: If true the pod's hostname will be configured as the pod's FQDN, rather than the leaf name (the default).
                            type: boolean
                          shareProcessNamespace:
                            description: Share a single process namespace between all of the containers in a pod.
                            type: boolean
                          subdomain:
                            description: If specified, the fully qualified Pod hostname will be "<hostname>.<subdomain>.<pod namespace>.svc.<cluster domain>".
                            type: string
                          terminationGracePeriodSeconds:
                            description: Optional duration in seconds the pod needs to terminate gracefully.
                            format: int64
                            type: integer
                          tolerations:
                            description: If specified, the pod's tolerations.
                            items:
                              properties:
                                effect:
                                  description: Effect indicates the taint effect to match.
                                  type: string
                                key:
                                  description: Key is the taint key that the toleration applies to.
                                  type: string
                                operator:
                                  description: Operator represents a key's relationship to the value.
                                  type: string
                                tolerationSeconds:
                                  description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint.
                                  format: int64
                                  type: integer
                                value:
                                  description: Value is the taint value the toleration matches to.
                                  type: string
                              type: object
                            type: array
                          topologySpreadConstraints:
                            description: TopologySpreadConstraints describes how a group of pods ought to spread across topology domains.
                            items:
                              properties:
                                labelSelector:
                                  description: LabelSelector is used to find matching pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be calculated.
                                  items:
                                    type: string
                                  type: array
                                maxSkew:
                                  description: MaxSkew describes the degree to which pods may be unevenly distributed.
                                  format: int32
                                  type: integer
                                minDomains:
                                  description: MinDomains indicates a minimum number of eligible domains.
                                  format: int32
                                  type: integer
                                nodeAffinityPolicy:
                                  description: NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew.
                                  type: string
                                nodeTaintsPolicy:
                                  description: NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew.
                                  type: string
                                topologyKey:
                                  description: TopologyKey is the key of node labels.
                                  type: string
                                whenUnsatisfiable:
                                  description: WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint.
                                  type: string
                              required:
                              - maxSkew
                              - topologyKey
                              - whenUnsatisfiable
                              type: object
                            type: array
                          volumes:
                            description: List of volumes that can be mounted by containers belonging to the pod.
                            items:
                              properties:
                                awsElasticBlockStore:
                                  description: awsElasticBlockStore represents an AWS Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    partition:
                                      description: partition is the partition in the volume that you want to mount.
                                      format: int32
                                      type: integer
                                    readOnly:
                                      description: readOnly value true will force the readOnly setting in VolumeMounts.
                                      type: boolean
                                    volumeID:
                                      description: volumeID is unique ID of the persistent disk resource in AWS (Amazon EBS volume).
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                azureDisk:
                                  description: azureDisk represents an Azure Data Disk mount on the host and bind mount to the pod.
                                  properties:
                                    cachingMode:
                                      description: 'cachingMode is the Host Caching mode: None, Read Only, Read Write.'
                                      type: string
                                    diskName:
                                      description: diskName is the Name of the data disk in the blob storage
                                      type: string
                                    diskURI:
                                      description: diskURI is the URI of data disk in the blob storage
                                      type: string
                                    fsType:
                                      description: fsType is Filesystem type to mount.
                                      type: string
                                    kind:
                                      description: 'kind expected values are Shared: multiple blob disks per storage account Dedicated: single blob disk per storage account Managed: azure managed data disk (only in managed availability set).'
                                      type: string
                                    readOnly:
                                      description: readOnly Defaults to false (read/write).
                                      type: boolean
                                  required:
                                  - diskName
                                  - diskURI
                                  type: object
                                azureFile:
                                  description: azureFile represents an Azure File Service mount on the host and bind mount to the pod.
                                  properties:
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretName:
                                      description: secretName is the name of secret that contains Azure Storage Account Name and Key
                                      type: string
                                    shareName:
                                      description: shareName is the azure share Name
                                      type: string
                                  required:
                                  - secretName
                                  - shareName
                                  type: object
                                cephfs:
                                  description: cephFS represents a Ceph FS mount on the host that shares a pod's lifetime.
                                  properties:
                                    monitors:
                                      description: 'monitors is Required: Monitors is a collection of Ceph monitors More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it'
                                      items:
                                        type: string
                                      type: array
                                    path:
                                      description: 'path is Optional: Used as the mounted root, rather than the full Ceph tree, default is /'
                                      type: string
                                    readOnly:
                                      description: 'readOnly is Optional: Defaults to false (read/write).'
                                      type: boolean
                                    secretFile:
                                      description: 'secretFile is Optional: SecretFile is the path to key ring for User, default is /etc/ceph/user.secret More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it'
                                      type: string
                                    secretRef:
                                      description: 'secretRef is Optional: SecretRef is reference to the authentication secret for User, default is empty.'
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    user:
                                      description: 'user is optional: User is the rados user name, default is admin More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it'
                                      type: string
                                  required:
                                  - monitors
                                  type: object
                                cinder:
                                  description: cinder represents a cinder volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: 'secretRef is optional: points to a secret object containing parameters used to connect to OpenStack.'
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    volumeID:
                                      description: volumeID used to identify the volume in cinder.
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                configMap:
                                  description: configMap represents a configMap that should populate this volume
                                  properties:
                                    defaultMode:
                                      description: 'defaultMode is optional: mode bits used to set permissions on created files by default.'
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: 'defaultUser is Optional: The owner UID of the created files by default.'
                                      format: int64
                                      type: integer
                                    items:
                                      description: items if unspecified, each key-value pair in the Data field of the referenced ConfigMap will be projected into the volume as a file whose name is the key and content is the value.
                                      items:
                                        properties:
                                          key:
                                            description: key is the key to project.
                                            type: string
                                          mode:
                                            description: 'mode is Optional: mode bits used to set permissions on this file.'
                                            format: int32
                                            type: integer
                                          path:
                                            description: path is the relative path of the file to map the key to.
                                            type: string
                                          user:
                                            description: 'user is Optional: The owner UID of the created file.'
                                            format: int64
                                            type: integer
                                        required:
                                        - key
                                        - path
                                        type: object
                                      type: array
                                    name:
                                      description: Name of the referent.
                                      type: string
                                    optional:
                                      description: optional specify whether the ConfigMap or its keys must be defined
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                csi:
                                  description: csi (Container Storage Interface) represents ephemeral storage that is handled by certain external CSI drivers.
                                  properties:
                                    driver:
                                      description: driver is the name of the CSI driver that handles this volume.
                                      type: string
                                    fsType:
                                      description: fsType to mount.
                                      type: string
                                    nodePublishSecretRef:
                                      description: nodePublishSecretRef is a reference to the secret object containing sensitive information to pass to the CSI driver to complete the CSI NodePublishVolume and NodeUnpublishVolume calls.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    readOnly:
                                      description: readOnly specifies a read-only configuration for the volume.
                                      type: boolean
                                    volumeAttributes:
                                      additionalProperties:
                                        type: string
                                      description: volumeAttributes stores driver-specific properties that are passed to the CSI driver.
                                      type: object
                                  required:
                                  - driver
                                  type: object
                                downwardAPI:
                                  description: downwardAPI represents downward API about the pod that should populate this volume
                                  properties:
                                    defaultMode:
                                      description: 'Optional: mode bits to use on created files by default.'
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: 'defaultUser is Optional: The owner UID of the created files by default.'
                                      format: int64
                                      type: integer
                                    items:
                                      description: Items is a list of downward API volume file
                                      items:
                                        properties:
                                          fieldRef:
                                            description: 'Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported.'
                                            properties:
                                              apiVersion:
                                                description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                type: string
                                              fieldPath:
                                                description: Path of the field to select in the specified API version.
                                                type: string
                                            required:
                                            - fieldPath
                                            type: object
                                          mode:
                                            description: 'Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.'
                                            format: int32
                                            type: integer
                                          path:
                                            description: 'Required: Path is the relative path name of the file to be created.'
                                            type: string
                                          resourceFieldRef:
                                            description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported.'
                                            properties:
                                              containerName:
                                                description: 'Container name: required for volumes, optional for env vars'
                                                type: string
                                              divisor:
                                                description: Specifies the output format of the exposed resources, defaults to "1"
                                                pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                x-kubernetes-preserve-unknown-fields: true
                                              resource:
                                                description: 'Required: resource to select'
                                                type: string
                                            required:
                                            - resource
                                            type: object
                                          user:
                                            description: 'user is Optional: The owner UID of the created file.'
                                            format: int64
                                            type: integer
                                        required:
                                        - path
                                        type: object
                                      type: array
                                  type: object
                                emptyDir:
                                  description: emptyDir represents a temporary directory that shares a pod's lifetime.
                                  properties:
                                    medium:
                                      description: medium represents what type of storage medium should back this directory.
                                      type: string
                                    mode:
                                      description: mode specifies the permission bits for the emptyDir directory, in numeric notation (e.g., 0755, 01777).
                                      format: int32
                                      type: integer
                                    sizeLimit:
                                      description: sizeLimit is the total amount of local storage required for this EmptyDir volume.
                                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                ephemeral:
                                  description: ephemeral represents a volume that is handled by a cluster storage driver.
                                  properties:
                                    volumeClaimTemplate:
                                      description: Will be used to create a stand-alone PVC to provision the volume.
                                      properties:
                                        metadata:
                                          description: May contain labels and annotations that will be copied into the PVC when creating it.
                                          properties:
                                            annotations:
                                              additionalProperties:
                                                type: string
                                              description: Annotations is an unstructured key value map stored with a resource that may be set by external tools to store and retrieve arbitrary metadata.
                                              type: object
                                            creationTimestamp:
                                              description: CreationTimestamp is a timestamp representing the server time when this object was created.
                                              format: date-time
                                              type: string
                                            labels:
                                              additionalProperties:
                                                type: string
                                              description: Map of string keys and values that can be used to organize and categorize (scope and select) objects.
                                              type: object
                                            name:
                                              description: Name must be unique within a namespace.
                                              type: string
                                          type: object
                                        spec:
                                          description: The specification for the PersistentVolumeClaim.
                                          properties:
                                            accessModes:
                                              description: accessModes contains the desired access modes the volume should have.
                                              items:
                                                type: string
                                              type: array
                                            dataSource:
                                              description: 'dataSource field can be used to specify either: * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot) * An existing PVC (PersistentVolumeClaim) If the provisioner or an external controller can support the specified data source, it will create a new volume based on the contents of the specified data source.'
                                              properties:
                                                apiGroup:
                                                  description: APIGroup is the group for the resource being referenced.
                                                  type: string
                                                kind:
                                                  description: Kind is the type of resource being referenced
                                                  type: string
                                                name:
                                                  description: Name is the name of resource being referenced
                                                  type: string
                                              required:
                                              - kind
                                              - name
                                              type: object
                                            dataSourceRef:
                                              description: dataSourceRef specifies the object from which to populate the volume with data, if a non-empty volume is desired.
                                              properties:
                                                apiGroup:
                                                  description: APIGroup is the group for the resource being referenced.
                                                  type: string
                                                kind:
                                                  description: Kind is the type of resource being referenced
                                                  type: string
                                                name:
                                                  description: Name is the name of resource being referenced
                                                  type: string
                                                namespace:
                                                  description: Namespace is the namespace of resource being referenced Note that when a namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required in the referent namespace to allow that namespace's owner to accept the reference.
                                                  type: string
                                              required:
                                              - kind
                                              - name
                                              type: object
                                            resources:
                                              description: resources represents the minimum resources the volume should have.
                                              properties:
                                                limits:
                                                  additionalProperties:
                                                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  description: Limits describes the maximum amount of compute resources allowed.
                                                  type: object
                                                requests:
                                                  additionalProperties:
                                                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  description: Requests describes the minimum amount of compute resources required.
                                                  type: object
                                              type: object
                                            selector:
                                              description: selector is a label query over volumes to consider for binding.
                                              properties:
                                                matchExpressions:
                                                  description: matchExpressions is a list of label selector requirements.
                                                  items:
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: operator represents a key's relationship to a set of values.
                                                        type: string
                                                      values:
                                                        description: values is an array of string values.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: matchLabels is a map of {key,value} pairs.
                                                  type: object
                                              type: object
                                            storageClassName:
                                              description: storageClassName is the name of the StorageClass required by the claim.
                                              type: string
                                            volumeAttributesClassName:
                                              description: volumeAttributesClassName may be used to set the VolumeAttributesClass used by this claim.
                                              type: string
                                            volumeMode:
                                              description: volumeMode defines what type of volume is required by the claim.
                                              type: string
                                            volumeName:
                                              description: volumeName is the binding reference to the PersistentVolume backing this claim.
                                              type: string
                                          type: object
                                      required:
                                      - spec
                                      type: object
                                  type: object
                                fc:
                                  description: fc represents a Fibre Channel resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    lun:
                                      description: 'lun is Optional: FC target lun number'
                                      format: int32
                                      type: integer
                                    readOnly:
                                      description: 'readOnly is Optional: Defaults to false (read/write).'
                                      type: boolean
                                    targetWWNs:
                                      description: 'targetWWNs is Optional: FC target worldwide names (WWNs)'
                                      items:
                                        type: string
                                      type: array
                                    wwids:
                                      description: 'wwids Optional: FC volume world wide identifiers (wwids) Either wwids or combination of targetWWNs and lun must be set, but not both simultaneously.'
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                flexVolume:
                                  description: flexVolume represents a generic volume resource that is provisioned/attached using an exec based plugin.
                                  properties:
                                    driver:
                                      description: driver is the name of the driver to use for this volume.
                                      type: string
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    options:
                                      additionalProperties:
                                        type: string
                                      description: 'options is Optional: this field holds extra command options if any.'
                                      type: object
                                    readOnly:
                                      description: 'readOnly is Optional: defaults to false (read/write).'
                                      type: boolean
                                    secretRef:
                                      description: 'secretRef is Optional: secretRef is reference to the secret object containing sensitive information to pass to the plugin scripts.'
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                  required:
                                  - driver
                                  type: object
                                flocker:
                                  description: flocker represents a Flocker volume attached to a kubelet's host machine.
                                  properties:
                                    datasetName:
                                      description: datasetName is Name of the dataset stored as metadata -> name on the dataset for Flocker should be considered as deprecated
                                      type: string
                                    datasetUUID:
                                      description: datasetUUID is the UUID of the dataset.
                                      type: string
                                  type: object
                                gcePersistentDisk:
                                  description: gcePersistentDisk represents a GCE Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    fsType:
                                      description: fsType is filesystem type of the volume that you want to mount.
                                      type: string
                                    partition:
                                      description: partition is the partition in the volume that you want to mount.
                                      format: int32
                                      type: integer
                                    pdName:
                                      description: pdName is unique name of the PD resource in GCE.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                  required:
                                  - pdName
                                  type: object
                                gitRepo:
                                  description: gitRepo represents a git repository at a particular revision.
                                  properties:
                                    directory:
                                      description: directory is the target directory name.
                                      type: string
                                    repository:
                                      description: repository is the URL
                                      type: string
                                    revision:
                                      description: revision is the commit hash for the specified revision.
                                      type: string
                                  required:
                                  - repository
                                  type: object
                                glusterfs:
                                  description: glusterfs represents a Glusterfs mount on the host that shares a pod's lifetime.
                                  properties:
                                    endpoints:
                                      description: endpoints is the endpoint name that details Glusterfs topology.
                                      type: string
                                    path:
                                      description: path is the Glusterfs volume path.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the Glusterfs volume to be mounted with read-only permissions.
                                      type: boolean
                                  required:
                                  - endpoints
                                  - path
                                  type: object
                                hostPath:
                                  description: hostPath represents a pre-existing file or directory on the host machine that is directly exposed to the container.
                                  properties:
                                    path:
                                      description: path of the directory on the host.
                                      type: string
                                    type:
                                      description: 'type for HostPath Volume Defaults to "" More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath'
                                      type: string
                                  required:
                                  - path
                                  type: object
                                image:
                                  description: image represents an OCI object (a container image or artifact) pulled and mounted on the kubelet's host machine.
                                  properties:
                                    pullPolicy:
                                      description: Policy for pulling OCI objects.
                                      type: string
                                    reference:
                                      description: 'Required: Image or artifact reference to be used.'
                                      type: string
                                  type: object
                                iscsi:
                                  description: iscsi represents an ISCSI Disk resource that is attached to a kubelet's host machine and then exposed to the pod.
                                  properties:
                                    chapAuthDiscovery:
                                      description: chapAuthDiscovery defines whether support iSCSI Discovery CHAP authentication
                                      type: boolean
                                    chapAuthSession:
                                      description: chapAuthSession defines whether support iSCSI Session CHAP authentication
                                      type: boolean
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    initiatorName:
                                      description: initiatorName is the custom iSCSI Initiator Name.
                                      type: string
                                    iqn:
                                      description: iqn is the target iSCSI Qualified Name.
                                      type: string
                                    iscsiInterface:
                                      description: iscsiInterface is the interface Name that uses an iSCSI transport.
                                      type: string
                                    lun:
                                      description: lun represents iSCSI Target Lun number.
                                      format: int32
                                      type: integer
                                    portals:
                                      description: portals is the iSCSI Target Portal List.
                                      items:
                                        type: string
                                      type: array
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                    secretRef:
                                      description: secretRef is the CHAP Secret for iSCSI target and initiator authentication
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    targetPortal:
                                      description: targetPortal is iSCSI Target Portal.
                                      type: string
                                  required:
                                  - iqn
                                  - lun
                                  - targetPortal
                                  type: object
                                name:
                                  description: name of the volume.
                                  type: string
                                nfs:
                                  description: 'nfs represents an NFS mount on the host that shares a pod''s lifetime More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs'
                                  properties:
                                    path:
                                      description: path that is exported by the NFS server.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the NFS export to be mounted with read-only permissions.
                                      type: boolean
                                    server:
                                      description: server is the hostname or IP address of the NFS server.
                                      type: string
                                  required:
                                  - path
                                  - server
                                  type: object
                                persistentVolumeClaim:
                                  description: persistentVolumeClaimVolumeSource represents a reference to a PersistentVolumeClaim in the same namespace.
                                  properties:
                                    claimName:
                                      description: claimName is the name of a PersistentVolumeClaim in the same namespace as the pod using this volume.
                                      type: string
                                    readOnly:
                                      description: readOnly Will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                  required:
                                  - claimName
                                  type: object
                                photonPersistentDisk:
                                  description: photonPersistentDisk represents a PhotonController persistent disk attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    pdID:
                                      description: pdID is the ID that identifies Photon Controller persistent disk
                                      type: string
                                  required:
                                  - pdID
                                  type: object
                                portworxVolume:
                                  description: portworxVolume represents a portworx volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fSType represents the filesystem type to mount Must be a filesystem type supported by the host operating system.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    volumeID:
                                      description: volumeID uniquely identifies a Portworx volume
                                      type: string
                                  required:
                                  - volumeID
                                  type: object
                                projected:
                                  description: projected items for all in one resources secrets, configmaps, and downward API
                                  properties:
                                    defaultMode:
                                      description: defaultMode are the mode bits used to set permissions on created files by default.
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: 'defaultUser is Optional: The owner UID of the created files by default.'
                                      format: int64
                                      type: integer
                                    sources:
                                      description: sources is the list of volume projections.
                                      items:
                                        properties:
                                          clusterTrustBundle:
                                            description: ClusterTrustBundle allows a pod to access the `.spec.trustBundle` field of ClusterTrustBundle objects in an auto-updating file.
                                            properties:
                                              labelSelector:
                                                description: Select all ClusterTrustBundles that match this label selector.
                                                properties:
                                                  matchExpressions:
                                                    description: matchExpressions is a list of label selector requirements.
                                                    items:
                                                      properties:
                                                        key:
                                                          description: key is the label key that the selector applies to.
                                                          type: string
                                                        operator:
                                                          description: operator represents a key's relationship to a set of values.
                                                          type: string
                                                        values:
                                                          description: values is an array of string values.
                                                          items:
                                                            type: string
                                                          type: array
                                                      required:
                                                      - key
                                                      - operator
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties:
                                                      type: string
                                                    description: matchLabels is a map of {key,value} pairs.
                                                    type: object
                                                type: object
                                              name:
                                                description: Select a single ClusterTrustBundle by object name.
                                                type: string
                                              optional:
                                                description: If true, don't block pod startup if the referenced ClusterTrustBundle(s) aren't available.
                                                type: boolean
                                              path:
                                                description: Relative path from the volume root to write the bundle.
                                                type: string
                                              signerName:
                                                description: Select all ClusterTrustBundles that match this signer name.
                                                type: string
                                              user:
                                                description: 'user is Optional: The owner UID of the created file.'
                                                format: int64
                                                type: integer
                                            required:
                                            - path
                                            type: object
                                          configMap:
                                            description: configMap information about the configMap data to project
                                            properties:
                                              items:
                                                description: items if unspecified, each key-value pair in the Data field of the referenced ConfigMap will be projected into the volume as a file whose name is the key and content is the value.
                                                items:
                                                  properties:
                                                    key:
                                                      description: key is the key to project.
                                                      type: string
                                                    mode:
                                                      description: 'mode is Optional: mode bits used to set permissions on this file.'
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: path is the relative path of the file to map the key to.
                                                      type: string
                                                    user:
                                                      description: 'user is Optional: The owner UID of the created file.'
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: optional specify whether the ConfigMap or its keys must be defined
                                                type: boolean
                                            required:
                                            - name
                                            type: object
                                          downwardAPI:
                                            description: downwardAPI information about the downwardAPI data to project
                                            properties:
                                              items:
                                                description: Items is a list of DownwardAPIVolume file
                                                items:
                                                  properties:
                                                    fieldRef:
                                                      description: 'Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported.'
                                                      properties:
                                                        apiVersion:
                                                          description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                          type: string
                                                        fieldPath:
                                                          description: Path of the field to select in the specified API version.
                                                          type: string
                                                      required:
                                                      - fieldPath
                                                      type: object
                                                    mode:
                                                      description: 'Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.'
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: 'Required: Path is the relative path name of the file to be created.'
                                                      type: string
                                                    resourceFieldRef:
                                                      description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported.'
                                                      properties:
                                                        containerName:
                                                          description: 'Container name: required for volumes, optional for env vars'
                                                          type: string
                                                        divisor:
                                                          description: Specifies the output format of the exposed resources, defaults to "1"
                                                          pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$|\$\{params\.
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resource:
                                                          description: 'Required: resource to select'
                                                          type: string
                                                      required:
                                                      - resource
                                                      type: object
                                                    user:
                                                      description: 'user is Optional: The owner UID of the created file.'
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - path
                                                  type: object
                                                type: array
                                            type: object
                                          podCertificate:
                                            description: Projects an auto-rotating credential bundle (private key and certificate chain) that the pod can use either as a TLS client or server.
                                            properties:
                                              certificateChainPath:
                                                description: Write the certificate chain at this path in the projected volume.
                                                type: string
                                              credentialBundlePath:
                                                description: Write the credential bundle at this path in the projected volume.
                                                type: string
                                              keyPath:
                                                description: Write the key at this path in the projected volume.
                                                type: string
                                              keyType:
                                                description: The type of keypair Kubelet will generate for the pod.
                                                type: string
                                              maxExpirationSeconds:
                                                description: maxExpirationSeconds is the maximum lifetime permitted for the certificate.
                                                format: int32
                                                type: integer
                                              signerName:
                                                description: Kubelet's generated CSRs will be addressed to this signer.
                                                type: string
                                              user:
                                                description: 'user is Optional: The owner UID of the created file.'
                                                format: int64
                                                type: integer
                                              userAnnotations:
                                                additionalProperties:
                                                  type: string
                                                description: userAnnotations allow pod authors to pass additional information to the signer implementation.
                                                type: object
                                            required:
                                            - keyType
                                            - signerName
                                            type: object
                                          secret:
                                            description: secret information about the secret data to project
                                            properties:
                                              items:
                                                description: items if unspecified, each key-value pair in the Data field of the referenced Secret will be projected into the volume as a file whose name is the key and content is the value.
                                                items:
                                                  properties:
                                                    key:
                                                      description: key is the key to project.
                                                      type: string
                                                    mode:
                                                      description: 'mode is Optional: mode bits used to set permissions on this file.'
                                                      format: int32
                                                      type: integer
                                                    path:
                                                      description: path is the relative path of the file to map the key to.
                                                      type: string
                                                    user:
                                                      description: 'user is Optional: The owner UID of the created file.'
                                                      format: int64
                                                      type: integer
                                                  required:
                                                  - key
                                                  - path
                                                  type: object
                                                type: array
                                              name:
                                                description: Name of the referent.
                                                type: string
                                              optional:
                                                description: optional field specify whether the Secret or its key must be defined
                                                type: boolean
                                            required:
                                            - name
                                            type: object
                                          serviceAccountToken:
                                            description: serviceAccountToken is information about the serviceAccountToken data to project
                                            properties:
                                              audience:
                                                description: audience is the intended audience of the token.
                                                type: string
                                              expirationSeconds:
                                                description: expirationSeconds is the requested duration of validity of the service account token.
                                                format: int64
                                                type: integer
                                              path:
                                                description: path is the path relative to the mount point of the file to project the token into.
                                                type: string
                                              user:
                                                description: 'user is Optional: The owner UID of the created file.'
                                                format: int64
                                                type: integer
                                            required:
                                            - path
                                            type: object
                                        type: object
                                      type: array
                                  type: object
                                quobyte:
                                  description: quobyte represents a Quobyte mount on the host that shares a pod's lifetime.
                                  properties:
                                    group:
                                      description: group to map volume access to Default is no group
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the Quobyte volume to be mounted with read-only permissions.
                                      type: boolean
                                    registry:
                                      description: registry represents a single or multiple Quobyte Registry services specified as a string as host:port pair (multiple entries are separated with commas) which acts as the central registry for volumes
                                      type: string
                                    tenant:
                                      description: tenant owning the given Quobyte volume in the Backend Used with dynamically provisioned Quobyte volumes, value is set by the plugin
                                      type: string
                                    user:
                                      description: user to map volume access to Defaults to serivceaccount user
                                      type: string
                                    volume:
                                      description: volume is a string that references an already created Quobyte volume by name.
                                      type: string
                                  required:
                                  - registry
                                  - volume
                                  type: object
                                rbd:
                                  description: rbd represents a Rados Block Device mount on the host that shares a pod's lifetime.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type of the volume that you want to mount.
                                      type: string
                                    image:
                                      description: image is the rados image name.
                                      type: string
                                    keyring:
                                      description: keyring is the path to key ring for RBDUser.
                                      type: string
                                    monitors:
                                      description: monitors is a collection of Ceph monitors.
                                      items:
                                        type: string
                                      type: array
                                    pool:
                                      description: pool is the rados pool name.
                                      type: string
                                    readOnly:
                                      description: readOnly here will force the ReadOnly setting in VolumeMounts.
                                      type: boolean
                                    secretRef:
                                      description: secretRef is name of the authentication secret for RBDUser.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    user:
                                      description: user is the rados user name.
                                      type: string
                                  required:
                                  - image
                                  - monitors
                                  type: object
                                scaleIO:
                                  description: scaleIO represents a ScaleIO persistent volume attached and mounted on Kubernetes nodes.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    gateway:
                                      description: gateway is the host address of the ScaleIO API Gateway.
                                      type: string
                                    protectionDomain:
                                      description: protectionDomain is the name of the ScaleIO Protection Domain for the configured storage.
                                      type: string
                                    readOnly:
                                      description: readOnly Defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: secretRef references to the secret for ScaleIO user and other sensitive information.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    sslEnabled:
                                      description: sslEnabled Flag enable/disable SSL communication with Gateway, default false
                                      type: boolean
                                    storageMode:
                                      description: storageMode indicates whether the storage for a volume should be ThickProvisioned or ThinProvisioned.
                                      type: string
                                    storagePool:
                                      description: storagePool is the ScaleIO Storage Pool associated with the protection domain.
                                      type: string
                                    system:
                                      description: system is the name of the storage system as configured in ScaleIO.
                                      type: string
                                    volumeName:
                                      description: volumeName is the name of a volume already created in the ScaleIO system that is associated with this volume source.
                                      type: string
                                  required:
                                  - gateway
                                  - secretRef
                                  - system
                                  type: object
                                secret:
                                  description: secret represents a secret that should populate this volume.
                                  properties:
                                    defaultMode:
                                      description: 'defaultMode is Optional: mode bits used to set permissions on created files by default.'
                                      format: int32
                                      type: integer
                                    defaultUser:
                                      description: 'defaultUser is Optional: The owner UID of the created files by default.'
                                      format: int64
                                      type: integer
                                    items:
                                      description: items If unspecified, each key-value pair in the Data field of the referenced Secret will be projected into the volume as a file whose name is the key and content is the value.
                                      items:
                                        properties:
                                          key:
                                            description: key is the key to project.
                                            type: string
                                          mode:
                                            description: 'mode is Optional: mode bits used to set permissions on this file.'
                                            format: int32
                                            type: integer
                                          path:
                                            description: path is the relative path of the file to map the key to.
                                            type: string
                                          user:
                                            description: 'user is Optional: The owner UID of the created file.'
                                            format: int64
                                            type: integer
                                        required:
                                        - key
                                        - path
                                        type: object
                                      type: array
                                    optional:
                                      description: optional field specify whether the Secret or its keys must be defined
                                      type: boolean
                                    secretName:
                                      description: secretName is the name of the secret in the pod's namespace to use.
                                      type: string
                                  type: object
                                storageos:
                                  description: storageOS represents a StorageOS volume attached and mounted on Kubernetes nodes.
                                  properties:
                                    fsType:
                                      description: fsType is the filesystem type to mount.
                                      type: string
                                    readOnly:
                                      description: readOnly defaults to false (read/write).
                                      type: boolean
                                    secretRef:
                                      description: secretRef specifies the secret to use for obtaining the StorageOS API credentials.
                                      properties:
                                        name:
                                          description: Name of the referent.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    volumeName:
                                      description: volumeName is the human-readable name of the StorageOS volume.
                                      type: string
                                    volumeNamespace:
                                      description: volumeNamespace specifies the scope of the volume within StorageOS.
                                      type: string
                                  type: object
                                vsphereVolume:
                                  description: vsphereVolume represents a vSphere volume attached and mounted on kubelets host machine.
                                  properties:
                                    fsType:
                                      description: fsType is filesystem type to mount.
                                      type: string
                                    storagePolicyID:
                                      description: storagePolicyID is the storage Policy Based Management (SPBM) profile ID associated with the StoragePolicyName.
                                      type: string
                                    storagePolicyName:
                                      description: storagePolicyName is the storage Policy Based Management (SPBM) profile name.
                                      type: string
                                    volumePath:
                                      description: volumePath is the path that identifies vSphere volume vmdk
                                      type: string
                                  required:
                                  - volumePath
                                  type: object
                              required:
                              - name
                              type: object
                            type: array
                        required:
                        - containers
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .containers
                          message: the first container needs a command, because an image's ENTRYPOINT can't be seen
                          rule: size(self.containers) > 0 && has(self.containers[0].command) && size(self.containers[0].command) > 0
                    required:
                    - spec
                    type: object
                  trialsPerGroup:
                    default: 1
                    description: How many trials share a group's pods, and so their GPUs and memory, at once.
                    format: int32
                    maximum: 256.0
                    minimum: 1.0
                    type: integer
                required:
                - template
                type: object
                x-kubernetes-validations:
                - fieldPath: .trialsPerGroup
                  message: must be 1, because reuse Never gives each trial its own pods
                  rule: self.reuse != 'Never' || self.trialsPerGroup == 1
                - fieldPath: .reuse
                  message: can't be Process with launcher External, which owns the processes
                  rule: self.reuse != 'Process' || self.launcher == 'Agent'
            required:
            - workers
            type: object
            x-kubernetes-validations:
            - fieldPath: .scheduler.asha.gracePeriod
              message: must not be above maxIterations
              rule: '!(has(self.scheduler) && has(self.scheduler.asha)) || has(self.stop.iterations) || self.scheduler.asha.gracePeriod <= self.scheduler.asha.maxIterations'
            - fieldPath: .search.samples
              message: must be 1, because replay runs one trial
              rule: '!(has(self.scheduler) && has(self.scheduler.replay)) || self.search.samples == 1'
            - fieldPath: .workers.reuse
              message: can't be Process with metrics.stdout, because that takes an SDK
              rule: '!(has(self.metrics) && has(self.metrics.stdout)) || self.workers.reuse != ''Process'''
            - fieldPath: .scheduler.pbt
              message: needs checkpoints, which metrics.stdout can't offer without checkpoints.files
              rule: '!(has(self.metrics) && has(self.metrics.stdout)) || (has(self.checkpoints.files) && size(self.checkpoints.files) > 0) || !(has(self.scheduler) && has(self.scheduler.pbt))'
            - fieldPath: .scheduler.pb2
              message: needs checkpoints, which metrics.stdout can't offer without checkpoints.files
              rule: '!(has(self.metrics) && has(self.metrics.stdout)) || (has(self.checkpoints.files) && size(self.checkpoints.files) > 0) || !(has(self.scheduler) && has(self.scheduler.pb2))'
            - fieldPath: .scheduler.replay
              message: needs checkpoints, which metrics.stdout can't offer without checkpoints.files
              rule: '!(has(self.metrics) && has(self.metrics.stdout)) || (has(self.checkpoints.files) && size(self.checkpoints.files) > 0) || !(has(self.scheduler) && has(self.scheduler.replay))'
            - fieldPath: .metrics.step
              message: needs spec.metrics.stdout
              rule: '!has(self.metrics.step) || (has(self.metrics) && has(self.metrics.stdout))'
            - fieldPath: .checkpoints.files
              message: needs spec.metrics.stdout
              rule: '!(has(self.checkpoints.files) && size(self.checkpoints.files) > 0) || (has(self.metrics) && has(self.metrics.stdout))'
            - fieldPath: .scheduler.pbt
              message: needs spec.objective
              rule: '!(has(self.scheduler) && has(self.scheduler.pbt)) || has(self.objective)'
            - fieldPath: .scheduler.pb2
              message: needs spec.objective
              rule: '!(has(self.scheduler) && has(self.scheduler.pb2)) || has(self.objective)'
            - fieldPath: .scheduler.asha
              message: needs spec.objective
              rule: '!(has(self.scheduler) && has(self.scheduler.asha)) || has(self.objective)'
            - fieldPath: .scheduler.median
              message: needs spec.objective
              rule: '!(has(self.scheduler) && has(self.scheduler.median)) || has(self.objective)'
            - fieldPath: .checkpoints.keepTrials
              message: needs spec.objective
              rule: '!(has(self.checkpoints) && has(self.checkpoints.keepTrials)) || has(self.objective)'
            - fieldPath: .scheduler.pbt
              message: needs spec.storage
              rule: '!(has(self.scheduler) && has(self.scheduler.pbt)) || has(self.storage)'
            - fieldPath: .scheduler.pb2
              message: needs spec.storage
              rule: '!(has(self.scheduler) && has(self.scheduler.pb2)) || has(self.storage)'
            - fieldPath: .scheduler.replay
              message: needs spec.storage
              rule: '!(has(self.scheduler) && has(self.scheduler.replay)) || has(self.storage)'
            - fieldPath: .initialCheckpoint
              message: needs spec.storage
              rule: '!(has(self.initialCheckpoint)) || has(self.storage)'
            - fieldPath: .metrics.stdout
              message: needs spec.objective
              rule: '!(has(self.metrics) && has(self.metrics.stdout)) || has(self.objective)'
            - fieldPath: .checkpoints.files
              message: needs spec.storage
              rule: '!(has(self.checkpoints.files) && size(self.checkpoints.files) > 0) || has(self.storage)'
            - fieldPath: .checkpoints.onImprovement
              message: needs spec.objective
              rule: '!self.checkpoints.onImprovement || has(self.objective)'
            - fieldPath: .search.algorithm
              message: needs spec.objective
              rule: '!(self.search.algorithm in [''TPE'', ''Bayesian'', ''Forest'', ''tpe'', ''bayesian'', ''forest'']) || has(self.objective)'
            - fieldPath: .search.from
              message: needs spec.objective
              rule: '!(has(self.search.from) && size(self.search.from) > 0) || has(self.objective)'
            - fieldPath: .parameters
              message: has a prior, which needs spec.objective
              rule: '!(has(self.parameters) && self.parameters.exists(p, has(p.prior))) || has(self.objective)'
            - fieldPath: .stop.plateau
              message: needs a metric, or spec.objective
              rule: '!has(self.stop.plateau) || has(self.stop.plateau.metric) || has(self.objective)'
            - fieldPath: .stop.plateau.threshold
              message: needs a mode, unless the metric is the objective's
              rule: '!(has(self.stop) && has(self.stop.plateau) && has(self.stop.plateau.threshold)) || has(self.stop.plateau.mode) || !has(self.stop.plateau.metric) || has(self.objective) && self.stop.plateau.metric == self.objective.metric'
            - fieldPath: .objective.mode
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?objective.?mode] == [dyn(oldSelf).?objective.?mode]'
            - fieldPath: .objective.score
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?objective.?score] == [dyn(oldSelf).?objective.?score]'
            - fieldPath: .objective.others
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?objective.?others] == [dyn(oldSelf).?objective.?others]'
            - fieldPath: .objective.constraints
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?objective.?constraints] == [dyn(oldSelf).?objective.?constraints]'
            - fieldPath: .scheduler
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?scheduler] == [dyn(oldSelf).?scheduler]'
            - fieldPath: .search.algorithm
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?search.?algorithm] == [dyn(oldSelf).?search.?algorithm]'
            - fieldPath: .search.seed
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?search.?seed] == [dyn(oldSelf).?search.?seed]'
            - fieldPath: .search.points
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?search.?points] == [dyn(oldSelf).?search.?points]'
            - fieldPath: .parameters
              message: can't be changed; create another Experiment
              rule: '[dyn(self).?parameters] == [dyn(oldSelf).?parameters] && (!has(self.parameters) || [self.parameters.map(p, p.name)] == [oldSelf.parameters.map(p, p.name)])'
          status:
            default:
              observedGeneration: -1
            description: The Experiment's progress and result.
            nullable: true
            properties:
              activeSeconds:
                default: 0
                description: The time that counts against stop.experimentTime, up to activeSince.
                format: int64
                minimum: 0.0
                type: integer
              activeSince:
                description: Since when the Experiment has been pending or running without a break.
                format: date-time
                nullable: true
                type: string
              algorithm:
                description: The algorithm that Auto has picked.
                enum:
                - Random
                - Sobol
                - TPE
                - Bayesian
                - Forest
                - Auto
                - null
                nullable: true
                type: string
              best:
                description: The best result so far. Where there are checkpoints, the best that has one behind it.
                nullable: true
                properties:
                  checkpoint:
                    description: 'That iteration''s checkpoint: a folder relative to the claim or bucket.'
                    nullable: true
                    type: string
                  iteration:
                    description: The iteration that reached it.
                    format: int64
                    minimum: 0.0
                    type: integer
                  others:
                    additionalProperties:
                      format: double
                      type: number
                    description: The values of objective.others in the same report, by metric.
                    type: object
                  parameters:
                    description: The parameters in force at that iteration.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  reusedFrom:
                    description: The trial of an earlier Experiment that really reached it, if search.from has reused that one's result. Any checkpoint is in that trial's folder.
                    nullable: true
                    type: string
                  revision:
                    description: The code that reached it.
                    nullable: true
                    properties:
                      digest:
                        description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                        nullable: true
                        type: string
                      image:
                        description: The first container's image, as its pod names it.
                        nullable: true
                        type: string
                      template:
                        description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                        type: string
                    required:
                    - template
                    type: object
                  trial:
                    description: The Trial's name.
                    type: string
                  value:
                    description: The objective's value.
                    format: double
                    type: number
                required:
                - iteration
                - parameters
                - trial
                - value
                type: object
              completionTime:
                description: When the Experiment succeeded or failed.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: Complete and Failed, for `kubectl wait`; Stuck, with the cause as its reason; Reconciling and Stalled, for kstatus.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed. If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              folder:
                description: The Experiment's folder, relative to the claim or bucket.
                nullable: true
                type: string
              incarnation:
                description: How many Experiments have owned the folder, this one included.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                nullable: true
                type: integer
              message:
                description: What is happening, or why nothing is.
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              otherRevisions:
                description: 'Present while there are results of other code than the present: up to eight of the revisions that made them.'
                items:
                  description: The code that a run trains with.
                  properties:
                    digest:
                      description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                      nullable: true
                      type: string
                    image:
                      description: The first container's image, as its pod names it.
                      nullable: true
                      type: string
                    template:
                      description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                      type: string
                  required:
                  - template
                  type: object
                type: array
              pareto:
                description: 'With objective.others: the Pareto front, which is the trials whose scores no other trial''s match or beat by every objective. The best by objective.metric is first. Of more than 32, the ends and an even sample are listed.'
                items:
                  properties:
                    checkpoint:
                      description: 'That iteration''s checkpoint: a folder relative to the claim or bucket.'
                      nullable: true
                      type: string
                    iteration:
                      description: The iteration that reached it.
                      format: int64
                      minimum: 0.0
                      type: integer
                    others:
                      additionalProperties:
                        format: double
                        type: number
                      description: The values of objective.others in the same report, by metric.
                      type: object
                    parameters:
                      description: The parameters in force at that iteration.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    reusedFrom:
                      description: The trial of an earlier Experiment that really reached it, if search.from has reused that one's result. Any checkpoint is in that trial's folder.
                      nullable: true
                      type: string
                    revision:
                      description: The code that reached it.
                      nullable: true
                      properties:
                        digest:
                          description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                          nullable: true
                          type: string
                        image:
                          description: The first container's image, as its pod names it.
                          nullable: true
                          type: string
                        template:
                          description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                          type: string
                      required:
                      - template
                      type: object
                    trial:
                      description: The Trial's name.
                      type: string
                    value:
                      description: The objective's value.
                      format: double
                      type: number
                  required:
                  - iteration
                  - parameters
                  - trial
                  - value
                  type: object
                type: array
              phase:
                description: Pending, Running, Suspended, Succeeded or Failed.
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
                - null
                nullable: true
                type: string
              resumingAfter:
                description: 'Present while trials are read back from the store: the last one read, empty at first.'
                nullable: true
                type: string
              revision:
                description: 'The code that new runs get: the present template, and the image that the newest pod had.'
                nullable: true
                properties:
                  digest:
                    description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                    nullable: true
                    type: string
                  image:
                    description: The first container's image, as its pod names it.
                    nullable: true
                    type: string
                  template:
                    description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                    type: string
                required:
                - template
                type: object
              seed:
                description: 'The seed in use: the spec''s, the stored one after a resume, or else a drawn one.'
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              shortage:
                description: Present while no new worker group is made, because one found room for only some of its pods.
                nullable: true
                properties:
                  message:
                    description: What the scheduler or the API server said.
                    type: string
                  reason:
                    description: Unschedulable or QuotaExceeded.
                    type: string
                  retryTime:
                    description: When groups are made again.
                    format: date-time
                    type: string
                required:
                - message
                - reason
                - retryTime
                type: object
              sources:
                description: What has been read from search.from.
                items:
                  properties:
                    experiment:
                      description: An Experiment of this namespace, which is waited for while it runs. One that has been deleted is looked for in its default folder of this claim or bucket.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    omitted:
                      description: Under reuse, how many further results there was no room for.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    path:
                      description: An Experiment's folder, relative to this claim or bucket.
                      maxLength: 768
                      nullable: true
                      type: string
                    results:
                      description: 'Best first: five, or under reuse up to 512 within 96 KiB.'
                      items:
                        properties:
                          checksums:
                            additionalProperties:
                              items:
                                type: string
                              type: array
                            description: The versions of its files that the trial had read.
                            type: object
                          iteration:
                            description: The iteration that reached it.
                            format: int64
                            minimum: 0.0
                            type: integer
                          others:
                            additionalProperties:
                              format: double
                              type: number
                            description: The values of objective.others.
                            type: object
                          parameters:
                            description: The parameters in force at that iteration.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          reusable:
                            description: The trial had ended, and had had no other parameters on its way.
                            type: boolean
                          revision:
                            description: The code that reached it.
                            nullable: true
                            properties:
                              digest:
                                description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                                nullable: true
                                type: string
                              image:
                                description: The first container's image, as its pod names it.
                                nullable: true
                                type: string
                              template:
                                description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                                type: string
                            required:
                            - template
                            type: object
                          trial:
                            description: The trial that reached it.
                            type: string
                          value:
                            description: The objective's value.
                            format: double
                            type: number
                        required:
                        - iteration
                        - parameters
                        - trial
                        - value
                        type: object
                      type: array
                    reuse:
                      description: 'True says that the task is the same: the same data, code and objective. Its scores then count here, and its trials are not trained again.'
                      type: boolean
                  required:
                  - results
                  type: object
                type: array
              startTime:
                description: When the operator first saw the Experiment.
                format: date-time
                nullable: true
                type: string
              store:
                description: What is known of the folder's health.
                properties:
                  audit:
                    description: Present while every trial's folder is being checked against its status.
                    nullable: true
                    properties:
                      after:
                        description: The last trial that was checked, empty at first.
                        type: string
                      again:
                        description: More damage has come to light since it began, so another follows.
                        type: boolean
                      closing:
                        description: Every trial had ended when it began.
                        type: boolean
                    required:
                    - after
                    type: object
                  auditedPages:
                    description: How many pages of audits have been recorded.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  damage:
                    description: One thing that was found missing or damaged. The StoreDamaged Events have the rest.
                    nullable: true
                    type: string
                  displacedBy:
                    description: The Experiment that has taken the folder over, as namespace/name. This one has stopped for good.
                    nullable: true
                    type: string
                  recordedWarnings:
                    description: How many of the Experiment's warnings have been written to the folder.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  unaudited:
                    description: The folder is yet to be audited before the Experiment is complete.
                    type: boolean
                  unfenced:
                    description: The store ignores conditional writes, so two writers that cross may both get through.
                    type: boolean
                type: object
              storedMetric:
                description: The objective's metric as the folder records it. It differs from the spec's just after a correction.
                nullable: true
                type: string
              tracking:
                description: How far the copy to MLflow has come.
                nullable: true
                properties:
                  caughtUp:
                    description: 'Present once the Experiment has ended or is suspended and the server has everything: a digest of that state.'
                    nullable: true
                    type: string
                  problem:
                    description: Why the server is behind.
                    nullable: true
                    type: string
                  runId:
                    description: The id of the Experiment's own run.
                    nullable: true
                    type: string
                  waitingSince:
                    description: Since when an Experiment that has ended or is suspended has waited for the server to take more.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              trials:
                description: How many trials are in each phase.
                nullable: true
                properties:
                  failed:
                    description: Out of retries.
                    format: int64
                    minimum: 0.0
                    type: integer
                  paused:
                    description: Set aside, to go on later.
                    format: int64
                    minimum: 0.0
                    type: integer
                  pending:
                    description: Created, and waiting for a worker group or a retry.
                    format: int64
                    minimum: 0.0
                    type: integer
                  running:
                    description: On a worker group.
                    format: int64
                    minimum: 0.0
                    type: integer
                  stopped:
                    description: Ended early on purpose.
                    format: int64
                    minimum: 0.0
                    type: integer
                  succeeded:
                    description: Ran to their end.
                    format: int64
                    minimum: 0.0
                    type: integer
                  total:
                    description: All that the Experiment will run, including those not created yet.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - failed
                - paused
                - pending
                - running
                - stopped
                - succeeded
                - total
                type: object
              usage:
                description: For how long worker pods have been on nodes, whether training, starting or idle.
                nullable: true
                properties:
                  gpuSeconds:
                    description: Seconds, summed over the GPUs that those pods ask for.
                    format: double
                    type: number
                  holding:
                    description: What has been held since the time that the seconds are counted up to.
                    nullable: true
                    properties:
                      gpus:
                        description: The GPUs that they ask for.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                      pods:
                        description: Worker pods that are on a node.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                      since:
                        description: When the status was last written.
                        format: date-time
                        type: string
                    required:
                    - gpus
                    - pods
                    - since
                    type: object
                  podSeconds:
                    description: Seconds, summed over pods.
                    format: double
                    type: number
                required:
                - gpuSeconds
                - podSeconds
                type: object
              warnings:
                description: 'What may make the results other than they seem: doubts about the present spec, up to eight, and the first of each kind that the trials have raised.'
                items:
                  properties:
                    message:
                      description: What was seen, and what to do about it.
                      type: string
                    reason:
                      description: One word, which its Event has too.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Experiment
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.objective.metric
          message: can't be changed once a trial has a score; create another Experiment
          rule: '!oldSelf.?status.?best.hasValue() || [dyn(self).?spec.?objective.?metric] == [dyn(oldSelf).?spec.?objective.?metric]'
        - fieldPath: .spec.storage.pvc.claimName
          message: can't be changed once the Experiment has started
          rule: '!oldSelf.?status.?incarnation.hasValue() || [dyn(self).?spec.?storage.?pvc.?claimName] == [dyn(oldSelf).?spec.?storage.?pvc.?claimName]'
        - fieldPath: .spec.storage.s3.bucket
          message: can't be changed once the Experiment has started
          rule: '!oldSelf.?status.?incarnation.hasValue() || [dyn(self).?spec.?storage.?s3.?bucket] == [dyn(oldSelf).?spec.?storage.?s3.?bucket]'
        - fieldPath: .spec.storage.s3.endpoint
          message: can't be changed once the Experiment has started
          rule: '!oldSelf.?status.?incarnation.hasValue() || [dyn(self).?spec.?storage.?s3.?endpoint] == [dyn(oldSelf).?spec.?storage.?s3.?endpoint]'
        - fieldPath: .spec.storage.path
          message: can't be changed once the Experiment has started
          rule: '!oldSelf.?status.?incarnation.hasValue() || [dyn(self).?spec.?storage.?path] == [dyn(oldSelf).?spec.?storage.?path]'
        - fieldPath: .spec.storage.resume
          message: can't be changed once the Experiment has started
          rule: '!oldSelf.?status.?incarnation.hasValue() || [dyn(self).?spec.?storage.?resume] == [dyn(oldSelf).?spec.?storage.?resume]'
    served: true
    storage: true
    subresources:
      status: {}
