# Generated from crates/api by `cargo run -p cultivar-api --example write-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.cultivar.dev
spec:
  group: cultivar.dev
  names:
    categories:
    - cultivar
    kind: Trial
    plural: trials
    shortNames:
    - ctrial
    singular: trial
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.iteration
      name: Iteration
      type: integer
    - jsonPath: .status.best.value
      name: Best
      type: number
    - jsonPath: .status.attempts
      name: Attempts
      type: integer
    - jsonPath: .status.clones
      name: Clones
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: ..['status.best.parameters','spec.parameters']
      name: Parameters
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One configuration of an Experiment, and its progress.
        properties:
          spec:
            description: One configuration of an Experiment. To add one of your own, apply it with the label cultivar.dev/experiment.
            properties:
              clone:
                description: The latest time that PBT replaced this trial's state with another's. Written by the operator.
                nullable: true
                properties:
                  abandoned:
                    description: Why the trial went back to its own checkpoint and parameters, if it did.
                    nullable: true
                    type: string
                  donor:
                    description: The Trial that was cloned.
                    type: string
                  donorIteration:
                    description: That checkpoint's iteration, from which this trial goes on.
                    format: int64
                    minimum: 0.0
                    type: integer
                  donorParameters:
                    description: The parameters that the donor had reached it with.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  donorScore:
                    description: The donor's score.
                    format: double
                    nullable: true
                    type: number
                  incarnation:
                    description: The Experiment's incarnation at the time.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  iteration:
                    description: The iteration that this trial had reached.
                    format: int64
                    minimum: 0.0
                    type: integer
                  previousParameters:
                    description: This trial's parameters before the clone.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  round:
                    description: Which of this trial's rounds it was, counted from 1.
                    format: int64
                    minimum: 0.0
                    type: integer
                  run:
                    description: This trial's run at the time. Only the checkpoints of later runs descend from the donor.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  score:
                    description: This trial's score, absent if it had no finite one.
                    format: double
                    nullable: true
                    type: number
                  source:
                    description: 'The donor''s checkpoint: a folder relative to the claim or bucket. It is kept until the clone has its own.'
                    type: string
                required:
                - donor
                - donorIteration
                - donorParameters
                - incarnation
                - iteration
                - previousParameters
                - round
                - run
                - source
                type: object
              parameters:
                default: {}
                description: The values that the trial trains with. A clone replaces them. Edit them, and the trial saves and goes on with the new ones. On a trial that has ended, an edit is undone unless it also lets the trial go on.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              retries:
                description: Replaces the Experiment's failures.retries for this trial. Raise it to retry a failed trial.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                nullable: true
                type: integer
              stop:
                description: True saves the trial and ends it as Stopped. False again lets it go on.
                type: boolean
            type: object
          status:
            description: The trial's progress. Its history is in the store, in result.json.
            nullable: true
            properties:
              assessment:
                description: 'With objective.others or objective.constraints: what the latest report with the objective says of them.'
                nullable: true
                properties:
                  excess:
                    description: 'For each constraint, how far it is broken: above 0 if it is.'
                    items:
                      format: double
                      type: number
                    type: array
                  feasible:
                    description: Whether it meets every constraint. Absent if it breaks none, and one could not be worked out.
                    nullable: true
                    type: boolean
                  iteration:
                    description: The iteration of the report.
                    format: int64
                    minimum: 0.0
                    type: integer
                  others:
                    additionalProperties:
                      format: double
                      type: number
                    description: The finite values of objective.others, by metric.
                    type: object
                  score:
                    description: The objective's value, absent if it was not finite.
                    format: double
                    nullable: true
                    type: number
                required:
                - iteration
                type: object
              attempts:
                description: 1 at the first start, and one more for each start after a failure or a disruption.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                type: integer
              best:
                description: 'The trial''s score: its best result, or its last under objective.score Last. Where there are checkpoints, only results with one behind them count. A result that breaks a constraint never does.'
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
                  value:
                    description: The objective's value.
                    format: double
                    type: number
                required:
                - iteration
                - parameters
                - value
                type: object
              checkpoint:
                description: 'The latest checkpoint: a folder relative to the claim or bucket.'
                nullable: true
                type: string
              checksums:
                additionalProperties:
                  items:
                    type: string
                  type: array
                description: By file, the first value of the metric checksum/FILE and, if that has changed, the latest.
                type: object
              clones:
                description: How many times PBT replaced this trial's state with another's.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                type: integer
              cutOff:
                description: A run has lost its pods before it had said how it ended. Cleared once the trial has ended and is settled.
                type: boolean
              edit:
                description: The latest edit to the parameters that the trial has taken up.
                nullable: true
                properties:
                  iteration:
                    description: The iteration that the trial had reached.
                    format: int64
                    minimum: 0.0
                    type: integer
                  run:
                    description: The trial's last run before the edit.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                required:
                - iteration
                - run
                type: object
              end:
                description: Set once the trial has ended.
                nullable: true
                properties:
                  atLimit:
                    description: It ended because of stop.iterations, so it goes on if that is raised.
                    type: boolean
                  discarded:
                    description: checkpoints.keepTrials or asha.promote has let its checkpoints go.
                    type: boolean
                  experimentUsage:
                    description: 'Under stop.gpuHours: the Experiment''s usage at that time, from which a resume counts on.'
                    nullable: true
                    properties:
                      gpuSeconds:
                        description: Seconds, summed over the GPUs that those pods ask for.
                        format: double
                        type: number
                      podSeconds:
                        description: Seconds, summed over pods.
                        format: double
                        type: number
                    required:
                    - gpuSeconds
                    - podSeconds
                    type: object
                  failedSetup:
                    description: A digest of the pod template and the objective's metric that it failed with. It is tried again when they change.
                    nullable: true
                    type: string
                  noRetry:
                    description: Present if failures.noRetryExitCodes kept it from being tried again.
                    nullable: true
                    properties:
                      retries:
                        description: The Trial's spec.retries at the time. Changing that lets it go on.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        nullable: true
                        type: integer
                    type: object
                  time:
                    description: When the trial ended.
                    format: date-time
                    type: string
                  tracked:
                    description: A digest of the MLflow server that has this ending, and all before it.
                    nullable: true
                    type: string
                  unsettled:
                    description: Its folder in the store is yet to be brought in line with this status.
                    type: boolean
                  unusable:
                    description: The folders of checkpoints that it named until they were found damaged or gone. What is left of them is kept.
                    items:
                      type: string
                    type: array
                required:
                - time
                type: object
              failure:
                description: The last failure that was counted.
                nullable: true
                properties:
                  cause:
                    description: What went wrong first. An agent of 0.1.0 gives only the summary.
                    nullable: true
                    properties:
                      detail:
                        description: What else is known, in words.
                        nullable: true
                        type: string
                      exitCode:
                        description: The process's exit code or, as a shell has it, 128 plus the number of the signal that killed it.
                        format: int32
                        nullable: true
                        type: integer
                      kind:
                        description: 'Exit or Signal: how a process ended. OutOfMemory: the kernel killed one. Start: the command could not be run. Timeout: failures.progressTimeout passed. Store: a checkpoint could not be saved or restored. Reports: the program''s reports made no result. Pod: a container died. NoProgress: too many disruptions in a row.'
                        enum:
                        - Exit
                        - Signal
                        - OutOfMemory
                        - Start
                        - Timeout
                        - Store
                        - Reports
                        - Pod
                        - NoProgress
                        type: string
                      rank:
                        description: The rank whose process it was.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        nullable: true
                        type: integer
                      signal:
                        description: That signal, such as SIGSEGV.
                        nullable: true
                        type: string
                    required:
                    - kind
                    type: object
                  exception:
                    description: The line of the rank's output that says what went wrong.
                    nullable: true
                    type: string
                  summary:
                    description: The cause and the exception, in one line.
                    type: string
                required:
                - summary
                type: object
              failures:
                description: Failures counted against the retries. Disruptions are not counted.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                type: integer
              iteration:
                description: Iterations done.
                format: int64
                minimum: 0.0
                type: integer
              losses:
                description: 'What the store has lost of it, or never got: the last four losses at most.'
                items:
                  type: string
                type: array
              message:
                description: What the trial waits for, what it lost, or why it failed.
                type: string
              metrics:
                description: The latest report. Non-finite numbers are the strings NaN, Infinity and -Infinity.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              origin:
                description: The UID of the Trial that first ran it. A Trial that was brought back from the store has its predecessor's.
                nullable: true
                type: string
              parameters:
                description: The values that the latest run was started with. They differ from the spec's while an edit waits for a save.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              phase:
                description: Pending, Running, Paused, Succeeded, Stopped or Failed.
                enum:
                - Pending
                - Running
                - Paused
                - Succeeded
                - Stopped
                - Failed
                type: string
              protocolVersion:
                description: The highest version of the agents' protocol among the groups that have had the trial. An agent of a lower one might not understand its folder, and never gets it.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                nullable: true
                type: integer
              restart:
                description: The last failure or disruption, until the trial has started again and reported.
                nullable: true
                properties:
                  cause:
                    description: The first thing that went wrong.
                    type: string
                  notBefore:
                    description: 'The back-off: the trial isn''t started before this time.'
                    format: date-time
                    nullable: true
                    type: string
                required:
                - cause
                type: object
              revisions:
                description: 'The code that trained it, oldest first: the last eight changes at most.'
                items:
                  description: 'The iterations of a trial that one revision trained: from `after` to the next span, or to the end.'
                  properties:
                    after:
                      description: Iterations done before it began.
                      format: int64
                      minimum: 0.0
                      type: integer
                    digest:
                      description: That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
                      nullable: true
                      type: string
                    image:
                      description: The first container's image, as its pod names it.
                      nullable: true
                      type: string
                    run:
                      description: The run that it began with.
                      format: int32
                      maximum: 2147483647
                      minimum: 0.0
                      type: integer
                    template:
                      description: A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
                      type: string
                  required:
                  - after
                  - run
                  - template
                  type: object
                type: array
              run:
                description: Rises with every attempt, turn, clone and edit. It is the middle part of a checkpoint's name.
                format: int32
                maximum: 2147483647
                minimum: 0.0
                type: integer
              scheduler:
                description: What the scheduler knows of the trial.
                nullable: true
                properties:
                  assessments:
                    description: 'With objective.others or objective.constraints: what those were at its decisions.'
                    items:
                      properties:
                        excess:
                          description: 'For each constraint, how far it is broken: above 0 if it is.'
                          items:
                            format: double
                            type: number
                          type: array
                        feasible:
                          description: Whether it meets every constraint. Absent if it breaks none, and one could not be worked out.
                          nullable: true
                          type: boolean
                        iteration:
                          description: The iteration of the report.
                          format: int64
                          minimum: 0.0
                          type: integer
                        others:
                          additionalProperties:
                            format: double
                            type: number
                          description: The finite values of objective.others, by metric.
                          type: object
                        score:
                          description: The objective's value, absent if it was not finite.
                          format: double
                          nullable: true
                          type: number
                      required:
                      - iteration
                      type: object
                    type: array
                  cannotPause:
                    description: 'For asha.promote: it had no checkpoint to offer at its last rung.'
                    type: boolean
                  curve:
                    description: 'For ASHA and the median rule: the scores that it was judged by, thinned out when there are many.'
                    items:
                      properties:
                        best:
                          description: The best of the scores so far.
                          format: double
                          nullable: true
                          type: number
                        iteration:
                          description: Iterations done.
                          format: int64
                          minimum: 0.0
                          type: integer
                        mean:
                          description: The mean of the scores so far.
                          format: double
                          nullable: true
                          type: number
                        score:
                          description: The objective's value, absent if it was not finite.
                          format: double
                          nullable: true
                          type: number
                      required:
                      - iteration
                      type: object
                    type: array
                  decisions:
                    description: How many decisions the trial has left behind.
                    format: int64
                    minimum: 0.0
                    type: integer
                  entry:
                    description: Where it stands for the next one, frozen until that is taken.
                    nullable: true
                    properties:
                      checkpoint:
                        description: The checkpoint that a clone of this trial would start from.
                        nullable: true
                        type: string
                      iteration:
                        description: Iterations done.
                        format: int64
                        minimum: 0.0
                        type: integer
                      score:
                        description: The objective's value, absent if it was missing or not finite.
                        format: double
                        nullable: true
                        type: number
                    required:
                    - iteration
                    type: object
                  held:
                    description: 'For asha.promote: it has not been promoted from the rung that it stands at.'
                    type: boolean
                  joining:
                    description: It was added to a synchronous population that was under way, and waits untrained for the next round.
                    type: boolean
                  last:
                    description: Where the last of them left it. After a clone, that is where the donor stood.
                    nullable: true
                    properties:
                      checkpoint:
                        description: The checkpoint that a clone of this trial would start from.
                        nullable: true
                        type: string
                      iteration:
                        description: Iterations done.
                        format: int64
                        minimum: 0.0
                        type: integer
                      score:
                        description: The objective's value, absent if it was missing or not finite.
                        format: double
                        nullable: true
                        type: number
                    required:
                    - iteration
                    type: object
                  nextChange:
                    description: 'For a replay: the iteration after which the parameters change next.'
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  trail:
                    description: 'For PB2: what its latest intervals gained.'
                    items:
                      properties:
                        from:
                          description: The iteration that the interval began after.
                          format: int64
                          minimum: 0.0
                          type: integer
                        parameters:
                          description: The mutable parameters during it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        scoreAfter:
                          description: The score at its end.
                          format: double
                          nullable: true
                          type: number
                        scoreBefore:
                          description: The score at its start.
                          format: double
                          nullable: true
                          type: number
                        to:
                          description: The iteration that it ended with.
                          format: int64
                          minimum: 0.0
                          type: integer
                      required:
                      - from
                      - parameters
                      - to
                      type: object
                    type: array
                  unsavedClone:
                    description: Present from a clone until the trial has a checkpoint of its own again.
                    nullable: true
                    properties:
                      failedOnce:
                        description: The program has already failed once on the donor's checkpoint.
                        type: boolean
                    required:
                    - failedOnce
                    type: object
                required:
                - decisions
                type: object
              stall:
                description: Present from a disruption until the trial has got further.
                nullable: true
                properties:
                  disruptions:
                    description: How many disruptions in a row have ended a run that got no further.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  iteration:
                    description: The furthest iteration that the trial has reached.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - disruptions
                - iteration
                type: object
              startTime:
                description: When the trial was first given to a worker group.
                format: date-time
                nullable: true
                type: string
              stopReason:
                description: Why a scheduler, a stop rule, a time limit or the goal ends the trial early.
                nullable: true
                type: string
              usage:
                description: For how long its runs have had their pods. Trials that share pods share that time.
                nullable: true
                properties:
                  gpuSeconds:
                    description: Seconds, summed over the GPUs that those pods ask for.
                    format: double
                    type: number
                  podSeconds:
                    description: Seconds, summed over pods.
                    format: double
                    type: number
                required:
                - gpuSeconds
                - podSeconds
                type: object
              worker:
                description: The worker group that has the trial now.
                nullable: true
                properties:
                  group:
                    description: The value of its pods' label cultivar.dev/group.
                    type: string
                  iterationLimit:
                    description: stop.iterations when the run began.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  leadUid:
                    description: The UID of its first pod, which tells it from a later group of the same name.
                    type: string
                  meter:
                    description: What the trial's usage is counted by.
                    nullable: true
                    properties:
                      countedMs:
                        description: How much of that run it includes.
                        format: int64
                        minimum: 0.0
                        type: integer
                      gpus:
                        description: The GPUs that they ask for.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                      pods:
                        description: How many pods the group has.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                      run:
                        description: The run that usage was last counted for.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                      slots:
                        description: How many trials share them.
                        format: int32
                        maximum: 2147483647
                        minimum: 0.0
                        type: integer
                    required:
                    - countedMs
                    - gpus
                    - pods
                    - run
                    - slots
                    type: object
                  setup:
                    description: A digest of its pod template and the objective's metric.
                    type: string
                required:
                - group
                - leadUid
                - setup
                type: object
            required:
            - attempts
            - clones
            - failures
            - iteration
            - phase
            - run
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Trial
        type: object
    served: true
    storage: true
    subresources:
      status: {}
