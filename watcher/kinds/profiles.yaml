# The built-in profiles, in the schema of the config file's `kinds`. docs/kinds.md explains each key.
kinds:
  # SuccessCriteriaMet and FailureTarget come while pods still run, and failed pods are retried.
  - kind: Job.batch
    success: &complete status.conditions.#(type=="Complete")#|#(status=="True")#
    failure: &failed status.conditions.#(type=="Failed")#|#(status=="True")#
    suspend: spec.suspend
    ttl: spec.ttlSecondsAfterFinished
    podTemplates: spec.template
    primaryPod: [{batch.kubernetes.io/job-completion-index: "0"}]
    succeededPods: status.succeeded

  - kind: Pod
    success: status.[@this].#(phase=="Succeeded")#
    failure: status.[@this].#(phase=="Failed")#
    gates: spec.schedulingGates
    defaults: {spec.restartPolicy: Never} # the server's default, Always, never ends
    podTemplates: .
    maxNameLength: 253

  - &training
    kind: PyTorchJob.kubeflow.org
    success: &succeeded status.conditions.#(type=="Succeeded")#|#(status=="True")#
    failure: *failed
    suspend: spec.runPolicy.suspend
    ttl: spec.runPolicy.ttlSecondsAfterFinished
    podTemplates: spec.pytorchReplicaSpecs.*.template
    primaryPod:
      - {training.kubeflow.org/job-role: master}
    primaryContainer: pytorch
    succeededPods: status.replicaStatuses.*.succeeded
    nameFormat: label
    maxNameLength: 52 # each pod gets a Service named NAME-worker-999

  - <<: *training
    kind: TFJob.kubeflow.org
    podTemplates: spec.tfReplicaSpecs.*.template
    primaryContainer: tensorflow
    maxNameLength: 51 # NAME-evaluator-0

  - <<: *training
    kind: XGBoostJob.kubeflow.org
    podTemplates: spec.xgbReplicaSpecs.*.template
    primaryContainer: xgboost

  - <<: *training
    kind: PaddleJob.kubeflow.org
    podTemplates: spec.paddleReplicaSpecs.*.template
    primaryPod: # without a Master, no pod has a role
      - {training.kubeflow.org/job-role: master}
      - &first-worker {training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: "0"}
    primaryContainer: paddle

  - <<: *training
    kind: JAXJob.kubeflow.org
    podTemplates: spec.jaxReplicaSpecs.*.template
    primaryPod: [*first-worker]
    primaryContainer: jax

  # Two operators share this CRD name, one with each version.
  - <<: *training
    kind: MPIJob.kubeflow.org
    podTemplates: spec.mpiReplicaSpecs.*.template
    primaryContainer: ""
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
    jobNameLabel: jobset.sigs.k8s.io/jobset-name
    primaryPod:
      - {jobset.sigs.k8s.io/replicatedjob-name: launcher, batch.kubernetes.io/job-completion-index: "0"}
      - {jobset.sigs.k8s.io/replicatedjob-name: node, batch.kubernetes.io/job-completion-index: "0"}
    primaryContainer: node
    statusMetrics: status.trainerStatus.metrics
    nameFormat: label
    maxNameLength: 33 # its JobSet may name pods NAME-dataset-initializer-0-0-xxxxx

  - kind: JobSet.jobset.x-k8s.io
    success: status.conditions.#(type=="Completed")#|#(status=="True")#
    failure: *failed
    suspend: spec.suspend
    ttl: spec.ttlSecondsAfterFinished
    podTemplates: spec.replicatedJobs.*.template.spec.template
    nameFormat: label
    maxNameLength: 49 # NAME-<replicated job>-99-999-xxxxx
    nameSuffixes: spec.replicatedJobs.*.name

  # Its ttlSecondsAfterFinished removes the cluster, not the job, so it is not held back.
  - kind: RayJob.ray.io
    success: status.[@this].#(jobDeploymentStatus=="Complete")#|#(jobStatus=="SUCCEEDED")#
    failure: # jobStatus FAILED alone may be retried
      - status.[@this].#(jobDeploymentStatus=="Failed")#
      - status.[@this].#(jobDeploymentStatus=="ValidationFailed")#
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
    nameFormat: label
    maxNameLength: 47

  - kind: SparkApplication.sparkoperator.k8s.io
    success: status.applicationState.[@this].#(state=="COMPLETED")#
    failure: status.applicationState.[@this].#(state=="FAILED")#
    message: status.applicationState.errorMessage
    suspend: spec.suspend
    ttl: spec.timeToLiveSeconds
    podLabels: spec.driver.labels
    primaryPod: [{spark-role: driver}]
    primaryContainer: spark-kubernetes-driver
    nameFormat: label

  # Its condition Completed says nothing of the outcome.
  - kind: Workflow.argoproj.io
    success: status.[@this].#(phase=="Succeeded")#
    failure:
      - status.[@this].#(phase=="Failed")#
      - status.[@this].#(phase=="Error")#
    message: status.message
    suspend: spec.suspend
    suspendEndsPods: false # it only holds later steps
    ttl: spec.ttlStrategy
    podLabels: spec.podMetadata.labels
    primaryContainer: main

  # A run can be held only before it starts, which a Trial does by not creating it.
  - &tekton
    kind: PipelineRun.tekton.dev
    success: *succeeded
    failure: status.conditions.#(type=="Succeeded")#|#(status=="False")#
    suspended: status.conditions.#(type=="Succeeded")#|#(reason=="PipelineRunPending")#
    podLabels: metadata.labels

  - <<: *tekton
    kind: TaskRun.tekton.dev
    suspended: status.conditions.#(type=="Succeeded")#|#(reason=="TaskRunPending")#

  - kind: Job.batch.volcano.sh
    success: status.state.[@this].#(phase=="Completed")#
    failure:
      - status.state.[@this].#(phase=="Failed")#
      - status.state.[@this].#(phase=="Terminated")#
    suspended: status.state.[@this].#(phase=="Aborted")#
    message: [status.state.reason, status.state.message]
    resumeHint: >-
      Volcano has aborted it, by a Command or by one of the job's policies; the job's Events say which.
      Resume it with `vcctl job resume`, or stop the Trial.
    ttl: spec.ttlSecondsAfterFinished
    podTemplates: spec.tasks.*.template
    maxNameLength: 58 # NAME-<task>-999
    nameSuffixes: spec.tasks.*.name

  # Every AppWrapper passes through the phase Suspended, so only the field counts.
  - kind: AppWrapper.workload.codeflare.dev
    success: status.[@this].#(phase=="Succeeded")#
    failure: status.[@this].#(phase=="Failed")#
    suspend: spec.suspend
    jobNameLabel: workload.codeflare.dev/appwrapper
