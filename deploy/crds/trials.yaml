# This schema describes but never prunes: every level keeps unknown fields, so that objects written for
# Katib or for another release lose nothing.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: Trial
    singular: trial
    plural: trials
    categories: [all, kubeflow, katib]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      # After a restart, the controller finds the new Trials by this field before it has read all others.
      selectableFields:
        - jsonPath: .status.startTime
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.runSpec.kind}
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Status, type: string, jsonPath: ".status.conditions[-1:].status"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Result, type: string, jsonPath: .status.objectiveValue}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Job, type: string, jsonPath: .status.job.name, priority: 1}
        - {name: Message, type: string, jsonPath: ".status.conditions[-1:].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: A Trial runs one job of any kind to its end, and records the outcome and the metrics.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: What to run, and how to judge it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                runSpec:
                  description: >-
                    The job's manifest, with apiVersion and kind. Of its metadata only labels and annotations
                    are used. Edits are ignored once status.job is set.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                successCondition:
                  description: >-
                    A GJSON path into the job's status that matches once it has succeeded. The default comes
                    from the controller's config, the kind's built-in profile, or convention.
                  type: string
                failureCondition:
                  description: Like successCondition, for failure. It is tried first.
                  type: string
                retainRun:
                  description: Keep the job after the Trial has ended. By default it is deleted.
                  type: boolean
                retainOnFailure:
                  description: Keep the job only if the Trial ends as Failed or MetricsUnavailable.
                  type: boolean
                suspend:
                  description: Suspend the job, or make none yet. Clear it to resume.
                  type: boolean
                activeDeadlineSeconds:
                  description: Stop after this many seconds in which the job could run, summed over all attempts.
                  type: integer
                onDeadline:
                  description: Fail (the default), or Keep to end as EarlyStopped with the values so far as the result.
                  type: string
                retryLimit:
                  description: How often a failed or lost job is run again. The default is 0.
                  type: integer
                interruptionLimit:
                  description: How often a job whose pod was evicted or preempted is run again at no cost. The default is 0.
                  type: integer
                podGroup:
                  description: Run runSpec, which must be a Pod, as a group that succeeds when all its pods have.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    size:
                      description: The number of pods. Each gets POD_GROUP_INDEX and POD_GROUP_SIZE.
                      type: integer
                    maxReplacements:
                      description: How many failed or deleted pods are replaced per attempt. The default is 0.
                      type: integer
                stop:
                  description: Set to EarlyStopped or Killed to end the Trial in that state and stop its job.
                  type: string
                objective:
                  description: The metrics to collect. A Trial without an objective ends as its job ends.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      description: minimize or maximize.
                      type: string
                    goal:
                      description: The value at which the Trial's Experiment ends.
                      type: number
                    objectiveMetricName:
                      description: The metric that the job must report for the Trial to succeed.
                      type: string
                    additionalMetricNames:
                      description: Other metrics to record.
                      type: array
                      items: {type: string}
                    additionalObjectives:
                      description: Up to three more objectives, as {type, metricName}.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    constraints:
                      description: Bounds as {metricName, min, max}. A result outside them is never the best.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    stepMetricName:
                      description: The counter that the job prints, such as epoch, by which steps are numbered.
                      type: string
                    metricStrategies:
                      description: Which value of each metric counts, as {name, value} with min, max or latest.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                parameterAssignments:
                  description: The hyperparameters of this Trial, as {name, value}.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                metricsCollector:
                  description: Where metrics are read from. By default, the primary container's log.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                primaryContainerName:
                  description: The container that reports the metrics.
                  type: string
                primaryPodLabels:
                  description: Labels that pick, among the job's pods, those that report the metrics.
                  type: object
                  additionalProperties: {type: string}
                earlyStoppingRules:
                  description: Kept for Trials that Katib made, and not used. Experiments stop Trials through stop.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                labels:
                  description: Kept for Trials that Katib made, and not used.
                  type: object
                  additionalProperties: {type: string}
            status:
              description: What became of the Trial. The last condition is its current state.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                conditions:
                  description: One entry per type. The last one says what the Trial waits for, or how it ended.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        description: >-
                          Created, Running, Suspended, Succeeded, Failed, MetricsUnavailable, EarlyStopped or Killed.
                        type: string
                      status: {description: True or False., type: string}
                      reason: {description: One word that programs can compare., type: string}
                      message: {description: The cause and the remedy for people to read., type: string}
                      lastUpdateTime: {description: When this entry last changed., type: string}
                      lastTransitionTime: {description: When its status last changed., type: string}
                startTime: {description: When the Trial was first seen., type: string}
                completionTime: {description: When the Trial ended., type: string}
                objectiveValue: {description: The objective's value that counts as the result., type: string}
                result:
                  description: The step that counts, the metrics there, and which of them are closing ones.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                logTail: {description: The last lines of the log of a Trial that was stopped or has no usable value., type: string}
                observedGeneration: {description: The generation that this status reflects., type: integer}
                observation:
                  description: The metrics so far, under metrics, as {name, min, max, latest}.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                job:
                  description: The apiVersion, kind, name and uid of the latest job. A pod group has no uid.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                attempts:
                  description: The last ten attempts, each with its number, job, times, and why it ended.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                activeSeconds:
                  description: The time in which the job could run, before activeSince.
                  type: number
                activeSince:
                  description: Since when the job has been able to run. Unset while it waits.
                  type: string
                podGroup:
                  description: The size, succeededIndexes and replacements used of the current pod group.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                failure:
                  description: The container that made the job fail.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    pod: {description: The name of its pod., type: string}
                    container: {description: Its name., type: string}
                    exitCode: {description: Unset if its pod failed before it had ended., type: integer}
                    reason: {description: "Such as Error, OOMKilled or Evicted.", type: string}
                    logTail: {description: "The last lines of its log, at most 2 KiB.", type: string}
                    error: {description: The script's own error., type: string}
                obstacle:
                  description: What a job that exists is waiting for.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    reason: {description: "Such as Queued, Unschedulable or ImagePull.", type: string}
                    message: {description: The cause and the remedy for people to read., type: string}
                internal:
                  description: The controller's own bookkeeping. Not for clients.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
