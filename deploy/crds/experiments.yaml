# This schema describes and defaults but never prunes: every level keeps unknown fields, so that objects
# written for Katib or for another release lose nothing. The controller validates, and reports in status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: experiments.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: Experiment
    singular: experiment
    plural: experiments
    categories: [all, kubeflow, katib]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Status, type: string, jsonPath: ".status.conditions[-1:].status"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Trials, type: integer, jsonPath: .status.trials}
        - {name: Running, type: integer, jsonPath: .status.trialsRunning}
        - {name: Best, type: string, jsonPath: .status.currentOptimalTrial.objectiveValue}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Best trial, type: string, jsonPath: .status.currentOptimalTrial.bestTrialName, priority: 1}
        - {name: Message, type: string, jsonPath: ".status.conditions[-1:].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: An Experiment searches for the best hyperparameters by running Trials.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: >-
                What to search, and within which budget. An edit of objective, parameters or algorithm pauses
                an Experiment that has Trials until it is undone, unless it only widens the parameters.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                objective:
                  description: The metric to optimize, and others to record.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type: {description: minimize or maximize., type: string}
                    goal: {description: The Experiment succeeds once a result is this good., type: number}
                    objectiveMetricName: {description: The metric that each job must report., type: string}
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
                      description: >-
                        Which value of each metric counts, as {name, value} with min, max or latest. The default
                        is min when minimizing and max when maximizing.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                algorithm:
                  description: How the next point is chosen.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    algorithmName:
                      description: >-
                        auto, random, grid, sobol, tpe, multivariate-tpe, cmaes, bayesianoptimization,
                        hyperband or pbt. Without spec.algorithm, it is auto.
                      type: string
                    algorithmSettings:
                      description: The algorithm's settings, as {name, value}. All take random_state.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                earlyStopping:
                  description: Stop Trials whose values so far trail those of others.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    algorithmName: {description: "auto, medianstop or asha.", type: string}
                    algorithmSettings:
                      description: >-
                        As {name, value}: min_trials_required, start_step and, for asha, reduction_factor.
                        The rule auto takes none.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                parameters:
                  description: The search space.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: {description: What trialParameters refer to., type: string}
                      parameterType: {description: "int, double, discrete or categorical.", type: string}
                      feasibleSpace:
                        description: Bounds for int and double; a list for discrete and categorical.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          min:
                            description: The lowest value, with or without quotes.
                            x-kubernetes-preserve-unknown-fields: true
                          max:
                            description: The highest value, with or without quotes.
                            x-kubernetes-preserve-unknown-fields: true
                          step:
                            description: Counted from min. By default an int has step 1 and a double has none.
                            x-kubernetes-preserve-unknown-fields: true
                          list:
                            description: The values to choose from.
                            type: array
                            items: {x-kubernetes-preserve-unknown-fields: true}
                          distribution:
                            description: uniform, logUniform, normal or logNormal.
                            default: uniform
                            x-kubernetes-preserve-unknown-fields: true
                conditionalParameters:
                  description: "As {CHILD: {PARENT: [VALUE]}}. A child is sampled only under these values."
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                parallelTrialCount:
                  description: >-
                    How many Trials run at once: 3, unless the controller's config has another default. When it
                    is lowered, the surplus runs to its end.
                  type: integer
                maxTrialCount:
                  description: The Experiment ends when this many Trials have finished, however they ended.
                  type: integer
                maxTrainings:
                  description: >-
                    The Experiment ends when it has used the compute of this many full trainings. A Trial that
                    is stopped early counts by its share of the time, and any other counts 1.
                  type: integer
                maxFailedTrialCount:
                  description: The Experiment fails when this many Trials have failed or reported no objective.
                  type: integer
                resumePolicy:
                  description: >-
                    Never, LongRunning or FromVolume. Under the last two, which are the same, an edit that
                    lifts the cause of the end, such as a higher budget, resumes the Experiment.
                  type: string
                  default: Never
                suspend:
                  description: Suspend the unfinished Trials and make no more. Clear it to resume.
                  type: boolean
                unfinishedTrials:
                  description: >-
                    What becomes of Trials that still run when the Experiment ends. Drain, the default, lets
                    them finish; Kill stops them. Trials that never began to run are always killed.
                  type: string
                initialPoints:
                  description: Points to run first, each a map from parameter names to values. The rest is sampled.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                baseline:
                  description: >-
                    Today's values, by parameter name. They run first, are never stopped early, and the best
                    result is compared with theirs.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                warmStart:
                  description: Earlier results, which teach the sampler and spend no budget.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    experiments: {description: Those of these Experiments in this namespace., type: array, items: {type: string}}
                    results:
                      description: Results from elsewhere, each with its parameters and its metrics by name.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                activeDeadlineSeconds:
                  description: End after this many seconds since the start, less suspensions.
                  type: integer
                maxTrialSeconds: {description: End once trialSeconds has reached this., type: integer}
                patience: {description: End after this many results without a new best., type: integer}
                stop: {description: End now with the results so far., type: boolean}
                ttlSecondsAfterFinished:
                  description: Delete the Experiment and its Trials this many seconds after its end.
                  type: integer
                trialTemplate:
                  description: The job that each Trial runs. Edits apply to Trials that have no job yet.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    trialSpec:
                      description: The job's manifest, with placeholders such as ${trialParameters.rate}.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    configMap:
                      description: >-
                        In place of trialSpec, a ConfigMap with the label
                        katib.kubeflow.org/component=trial-templates.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        configMapName: {description: The ConfigMap's name., type: string}
                        configMapNamespace:
                          description: The Experiment's namespace, or one of the controller's templateNamespaces.
                          type: string
                        templatePath: {description: The key that holds the manifest., type: string}
                    trialParameters:
                      description: Placeholders that are not simply named after their parameter.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {description: The name in the placeholder., type: string}
                          reference:
                            description: A parameter's name, or metadata such as ${trialSpec.Name}.
                            type: string
                          description: {description: For people to read., type: string}
                    wrapInShell:
                      description: Join the primary container's command and args under sh -c, as Katib does.
                      type: boolean
                    retain:
                      description: Keep each job after its Trial has ended.
                      type: boolean
                      default: false
                    retainOnFailure:
                      description: Keep a job only if its Trial ends as Failed or MetricsUnavailable.
                      type: boolean
                    primaryContainerName:
                      description: The container that reports the metrics. The default depends on the kind.
                      type: string
                    primaryPodLabels:
                      description: Labels that pick, among the job's pods, those that report the metrics.
                      type: object
                      additionalProperties: {type: string}
                    successCondition: {description: See the Trial's field of this name., type: string}
                    failureCondition: {description: See the Trial's field of this name., type: string}
                    retryLimit: {description: See the Trial's field of this name., type: integer}
                    interruptionLimit: {description: See the Trial's field of this name., type: integer}
                    activeDeadlineSeconds: {description: See the Trial's field of this name., type: integer}
                    onDeadline: {description: See the Trial's field of this name., type: string}
                    podGroup:
                      description: See the Trial's field of this name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                metricsCollectorSpec:
                  description: Where metrics are read from. By default, the primary container's log.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  default: {}
                  properties:
                    collector:
                      description: The kind of collector, which is StdOut, File or TensorFlowEvent.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      default: {kind: StdOut}
                    source:
                      description: Patterns under filter.metricsFormat, and a path and format under fileSystemPath.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                nasConfig:
                  description: Kept for Experiments that Katib ran, and not supported.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: Progress and the best result. The last condition is the current state.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                conditions:
                  description: One entry per type. The last one says what the Experiment waits for, or how it ended.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type:
                        description: Created, Running, Suspended, Restarting, Succeeded or Failed.
                        type: string
                      status: {description: True or False., type: string}
                      reason: {description: One word that programs can compare., type: string}
                      message: {description: The cause and the remedy for people to read., type: string}
                      lastUpdateTime: {description: When this entry last changed., type: string}
                      lastTransitionTime: {description: When its status last changed., type: string}
                startTime: {description: When the Experiment was first seen., type: string}
                completionTime: {description: When the Experiment ended., type: string}
                observedGeneration: {description: The generation that this status reflects., type: integer}
                currentOptimalTrial:
                  description: The bestTrialName, with its parameterAssignments, observation and objectiveValue.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                paretoTrials:
                  description: >-
                    With several objectives, up to 100 Trials that no other beats in all of them. Each entry is
                    like currentOptimalTrial.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                trials: {description: "All Trials, including finished ones that were deleted.", type: integer}
                trainings: {description: "What the finished Trials have used of maxTrainings.", type: number}
                trialSeconds: {description: "The Trials' active time so far, summed.", type: integer}
                trialsPending: {description: Trials that are new or wait., type: integer}
                trialsRunning: {description: Trials that run., type: integer}
                trialsSucceeded: {description: Trials that succeeded., type: integer}
                trialsFailed: {description: Trials that failed., type: integer}
                trialsKilled: {description: Trials that were killed., type: integer}
                trialsEarlyStopped: {description: Trials that were stopped early., type: integer}
                trialMetricsUnavailable: {description: Trials whose job reported no objective., type: integer}
                pendingTrialList: &names
                  description: The names of the newest 1000 such Trials that exist.
                  type: array
                  items: {type: string}
                runningTrialList: *names
                succeededTrialList: *names
                failedTrialList: *names
                killedTrialList: *names
                earlyStoppedTrialList: *names
                metricsUnavailableTrialList: *names
                internal:
                  description: The controller's own bookkeeping. Not for clients.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
