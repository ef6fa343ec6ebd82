# The built-in profiles, in the schema of the config file's `kinds`. docs/kinds.md explains each key.
kinds:
  # SuccessCriteriaMet and FailureTarget come while pods still run, and failed pods are retried.
  - kind: Job.batch
    success: &complete {condition: Complete}
    failure: &failed {condition: Failed}
    suspend: spec.suspend
    ttl: spec.ttlSecondsAfterFinished
    defaults: {spec.template.spec.restartPolicy: Never} # the server's default, Always, is invalid here
    podTemplates: spec.template
    primaryPod: [{batch.kubernetes.io/job-completion-index: "0"}]
    succeededPods: status.succeeded

  - kind: Pod
    success: {field: status.phase, in: [Succeeded]}
    failure: {field: status.phase, in: [Failed]}
    gates: spec.schedulingGates
    defaults: {spec.restartPolicy: Never} # the server's default, Always, never ends
    podTemplates: .
    maxNameLength: 253
    variants:
      # Under MultiKueue the pod keeps its gates, and only mirrors the status of a copy.
      - when: [{field: spec.schedulingGates}, {field: status.phase, in: [Running, Succeeded]}]
        gates: ""
        noLogs: >-
          MultiKueue runs the pod in another cluster. Use a queue that runs pods in this one, or create the
          Trial in the worker cluster.

  - &training
    kind: PyTorchJob.kubeflow.org
    success: &succeeded {condition: Succeeded}
    failure: *failed
    suspend: spec.runPolicy.suspend
    ttl: spec.runPolicy.ttlSecondsAfterFinished
    podTemplates: spec.pytorchReplicaSpecs.*.template
    primaryPod:
      - {training.kubeflow.org/job-role: master}
    primaryContainer: pytorch
    requiredContainer: pytorch
    succeededPods: status.replicaStatuses.*.succeeded
    nameFormat: label
    maxNameLength: 52 # each pod gets a Service named NAME-worker-999

  - <<: *training
    kind: TFJob.kubeflow.org
    podTemplates: spec.tfReplicaSpecs.*.template
    primaryContainer: tensorflow
    requiredContainer: tensorflow
    maxNameLength: 51 # NAME-evaluator-0

  - <<: *training
    kind: XGBoostJob.kubeflow.org
    podTemplates: spec.xgbReplicaSpecs.*.template
    primaryContainer: xgboost
    requiredContainer: xgboost

  - <<: *training
    kind: PaddleJob.kubeflow.org
    podTemplates: spec.paddleReplicaSpecs.*.template
    primaryPod: # without a Master, no pod has a role
      - {training.kubeflow.org/job-role: master}
      - &first-worker {training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: "0"}
    primaryContainer: paddle
    requiredContainer: paddle

  - <<: *training
    kind: JAXJob.kubeflow.org
    podTemplates: spec.jaxReplicaSpecs.*.template
    primaryPod: [*first-worker]
    primaryContainer: jax
    requiredContainer: jax

  # Two operators share this CRD name, one with each version.
  - <<: *training
    kind: MPIJob.kubeflow.org
    podTemplates: spec.mpiReplicaSpecs.*.template
    primaryContainer: ""
    requiredContainer: ""
    maxNameLength: 63
    versions:
      v2beta1:
        failure: # an eviction is final only with a completion time
          - status.conditions.#(type=="Failed")#|#(status=="True")#|#(reason!="MPIJobEvicted")#
          - status.[@this].#(completionTime!="")#|0.conditions.#(type=="Failed")#|#(status=="True")#
        primaryPod: [{training.kubeflow.org/job-role: launcher}]
        maxNameLength: 52

  - kind: TrainJob.trainer.kubeflow.org
    success: *complete
    failure: *failed
    suspend: spec.suspend
    env: spec.trainer.env
    jobNameLabel: jobset.sigs.k8s.io/jobset-name
    primaryPod:
      - {jobset.sigs.k8s.io/replicatedjob-name: launcher, batch.kubernetes.io/job-completion-index: "0"}
      - {jobset.sigs.k8s.io/replicatedjob-name: node, batch.kubernetes.io/job-completion-index: "0"}
    restartLabel: jobset.sigs.k8s.io/restart-attempt
    primaryContainer: node
    helperContainers: [dataset-initializer, model-initializer]
    statusMetrics: status.trainerStatus.metrics
    nameFormat: label
    maxNameLength: 33 # its JobSet may name pods NAME-dataset-initializer-0-0-xxxxx

  - kind: JobSet.jobset.x-k8s.io
    success: {condition: Completed}
    failure: *failed
    suspend: spec.suspend
    ttl: spec.ttlSecondsAfterFinished
    podTemplates: spec.replicatedJobs.*.template.spec.template
    podOrder: [jobset.sigs.k8s.io/job-global-index, batch.kubernetes.io/job-completion-index]
    restartLabel: jobset.sigs.k8s.io/restart-attempt
    nameFormat: label
    maxNameLength: 49 # NAME-<replicated job>-99-999-xxxxx
    nameSuffixes: spec.replicatedJobs.*.name

  # Its ttlSecondsAfterFinished removes the cluster, not the job, so it is not held back.
  - kind: RayJob.ray.io
    success: status.[@this].#(jobDeploymentStatus=="Complete")#|#(jobStatus=="SUCCEEDED")#
    failure: # jobStatus FAILED alone may be retried
      - {field: status.jobDeploymentStatus, in: [Failed, ValidationFailed]}
      - status.[@this].#(jobDeploymentStatus=="Complete")#|#(jobStatus=="STOPPED")#
      - status.[@this].#(jobDeploymentStatus=="Complete")#|#(jobStatus=="FAILED")#
    message: [status.reason, status.message]
    suspend: spec.suspend
    suspendRequires: spec.shutdownAfterJobFinishes
    podTemplates:
      - spec.submitterPodTemplate
      - spec.rayClusterSpec.headGroupSpec.template
      - spec.rayClusterSpec.workerGroupSpecs.*.template
    jobNameLabel: batch.kubernetes.io/job-name # the submitter relays the driver's log
    primaryContainer: ray-job-submitter
    failedRuns: status.failed # the submitter exits with 0 even then
    nameFormat: label
    maxNameLength: 47
    variants:
      - when: {field: spec.clusterSelector} # KubeRay fails such a job when it is suspended
        suspend: ""
      # KubeRay adds the submitter to the head pod, so the templates do not show the primary container.
      - when: {field: spec.submissionMode, in: [SidecarMode]}
        jobNameLabel: ""
        podTemplates: []
        podLabels:
          - spec.rayClusterSpec.headGroupSpec.template.metadata.labels
          - spec.rayClusterSpec.workerGroupSpecs.*.template.metadata.labels
        env:
          - spec.rayClusterSpec.headGroupSpec.template.spec.containers.*.env
          - spec.rayClusterSpec.workerGroupSpecs.*.template.spec.containers.*.env
        primaryPod: [{ray.io/node-type: head}]
      - when: {field: spec.submissionMode, in: [HTTPMode, InteractiveMode]}
        noLogs: >-
          In this submissionMode no container prints the driver's output. Use K8sJobMode or SidecarMode.

  - kind: SparkApplication.sparkoperator.k8s.io
    success: {field: status.applicationState.state, in: [COMPLETED]}
    failure: {field: status.applicationState.state, in: [FAILED]}
    message: status.applicationState.errorMessage
    suspend: spec.suspend
    ttl: spec.timeToLiveSeconds
    ttlEditable: false # up to v2.5.0, the operator runs the application again after that edit
    podLabels: [spec.driver.labels, spec.executor.labels]
    env: [spec.driver.env, spec.executor.env]
    primaryPod: [{spark-role: driver}]
    primaryContainer: spark-kubernetes-driver
    nameFormat: label
    variants:
      - when: {field: spec.restartPolicy.type, in: [Always]}
        neverEnds: With the restartPolicy Always, the operator runs it again and again. Use Never or OnFailure.

  # Its condition Completed says nothing of the outcome.
  - kind: Workflow.argoproj.io
    success: {field: status.phase, in: [Succeeded]}
    failure: {field: status.phase, in: [Failed, Error]}
    message: status.message
    suspend: spec.suspend
    suspendEndsPods: false # it only holds later steps
    ttl: spec.ttlStrategy
    podLabels: spec.podMetadata.labels
    env:
      - spec.templates.*.container.env
      - spec.templates.*.script.env
      - spec.templates.*.containerSet.containers.*.env
    primaryContainer: main
    variants:
      - when: {field: spec.workflowTemplateRef} # templateReferencing Strict and Secure forbid podMetadata
        podLabels: []
        jobNameLabel: workflows.argoproj.io/workflow

  # A run can be held only before it starts, which a Trial does by not creating it.
  - &tekton
    kind: PipelineRun.tekton.dev
    success: *succeeded
    failure: status.conditions.#(type=="Succeeded")#|#(status=="False")#
    suspended: status.conditions.#(type=="Succeeded")#|#(reason=="PipelineRunPending")#
    podLabels: metadata.labels
    env: spec.taskRunTemplate.podTemplate.env
    stepPrefix: step-
    helperPods: [{app.kubernetes.io/component: affinity-assistant}]
    versions:
      v1beta1: {env: spec.podTemplate.env}

  - <<: *tekton
    kind: TaskRun.tekton.dev
    suspended: status.conditions.#(type=="Succeeded")#|#(reason=="TaskRunPending")#
    env: spec.podTemplate.env
    versions: {}

  - kind: Job.batch.volcano.sh
    success: {field: status.state.phase, in: [Completed]}
    failure: {field: status.state.phase, in: [Failed, Terminated]}
    suspended: {field: status.state.phase, in: [Aborted]}
    message: [status.state.reason, status.state.message]
    resumeHint: >-
      Volcano has aborted it, by a Command or by one of the job's policies; the job's Events say which.
      Resume it with `vcctl job resume`, or stop the Trial.
    ttl: spec.ttlSecondsAfterFinished
    ttlEditable: false # its webhook refuses that edit
    podTemplates: spec.tasks.*.template
    restartLabel: volcano.sh/job-version # an annotation
    lastSuspension: status.conditions.#(status=="Aborted").lastTransitionTime
    nameFormat: label # the plugin svc makes it a part of each pod's host name
    maxNameLength: 58 # NAME-<task>-999
    nameSuffixes: spec.tasks.*.name

  # Every AppWrapper passes through the phase Suspended, so only the field counts.
  - kind: AppWrapper.workload.codeflare.dev
    success: {field: status.phase, in: [Succeeded]}
    failure: {field: status.phase, in: [Failed]}
    suspend: spec.suspend
    wrappedJobs: spec.components.*.template
    jobNameLabel: workload.codeflare.dev/appwrapper
