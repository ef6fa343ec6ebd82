# Where each file of ../shared/upstream comes from: by repository and commit, our name and its path there.
# All are under the Apache License 2.0, and stay out of this repository.
kubeflow/trainer/4445c12aa62e4345b0c2c6ac9b215a70eca46ed7: # v1.9.4
  crds/training-operator/kubeflow.org_pytorchjobs.yaml: manifests/base/crds/kubeflow.org_pytorchjobs.yaml
  crds/training-operator/kubeflow.org_tfjobs.yaml: manifests/base/crds/kubeflow.org_tfjobs.yaml
  crds/training-operator/kubeflow.org_xgboostjobs.yaml: manifests/base/crds/kubeflow.org_xgboostjobs.yaml
  crds/training-operator/kubeflow.org_paddlejobs.yaml: manifests/base/crds/kubeflow.org_paddlejobs.yaml
  crds/training-operator/kubeflow.org_jaxjobs.yaml: manifests/base/crds/kubeflow.org_jaxjobs.yaml
  crds/training-operator-mpi-v1/kubeflow.org_mpijobs.yaml: manifests/base/crds/kubeflow.org_mpijobs.yaml
  jobs/pytorchjob.yaml: examples/pytorch/simple.yaml
  jobs/tfjob.yaml: examples/tensorflow/simple.yaml
  jobs/xgboostjob.yaml: examples/xgboost/xgboostjob.yaml
  jobs/paddlejob.yaml: examples/paddlepaddle/simple-cpu.yaml
  jobs/jaxjob.yaml: examples/jax/cpu-demo/demo.yaml
  jobs/mpijob-v1.yaml: examples/mpi/tensorflow-mnist.yaml
kubeflow/mpi-operator/101db144e019e1de65aaded07745e9d805c2852a: # v0.8.0
  crds/mpi-operator/kubeflow.org_mpijobs.yaml: manifests/base/kubeflow.org_mpijobs.yaml
  jobs/mpijob-v2beta1.yaml: examples/v2beta1/pi/pi.yaml
kubeflow/trainer/658725bdae5c7e3a0854d93ac6ff492e109a22ab: # v2.3.0
  crds/trainer/trainer.kubeflow.org_trainjobs.yaml: manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml
  jobs/trainjob.yaml: examples/yaml/01-multi-node.yaml
kubernetes-sigs/jobset/f22e565ac3cc3265c7c45ef67ecffdc689af5d77: # v0.12.0
  crds/jobset/jobset.x-k8s.io_jobsets.yaml: config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml
  jobs/jobset.yaml: site/static/examples/simple/success-policy.yaml
ray-project/kuberay/59d663aeec13760646da3db9c1cf8cfe883e30b7: # v1.7.0
  crds/kuberay/ray.io_rayjobs.yaml: ray-operator/config/crd/bases/ray.io_rayjobs.yaml
  jobs/rayjob.yaml: ray-operator/config/samples/ray-job.kueue-toy-sample.yaml
kubeflow/spark-operator/43afb8bbd32463037d8fb6e414e252c69081882b: # v2.5.2
  crds/spark-operator/sparkoperator.k8s.io_sparkapplications.yaml: config/crd/bases/sparkoperator.k8s.io_sparkapplications.yaml
  jobs/sparkapplication.yaml: examples/spark-pi.yaml
argoproj/argo-workflows/16a52d67daf2f4a8a76fa8bec02a76a46aa46257: # v4.1.2
  crds/argo-workflows/argoproj.io_workflows.yaml: manifests/base/crds/minimal/argoproj.io_workflows.yaml
  jobs/workflow.yaml: examples/hello-world.yaml
tektoncd/pipeline/70f730815249a12aa725266fba7f3ff39653aaea: # v1.15.0
  crds/tekton/300-pipelinerun.yaml: config/300-crds/300-pipelinerun.yaml
  crds/tekton/300-taskrun.yaml: config/300-crds/300-taskrun.yaml
  jobs/pipelinerun.yaml: examples/v1/pipelineruns/pipelinerun-with-pipelinespec-and-taskspec.yaml
  jobs/taskrun.yaml: examples/v1/taskruns/steps-run-in-order.yaml
volcano-sh/volcano/0a56ed331897f5455916a44d3075671376d731d6: # v1.15.1
  crds/volcano/batch.volcano.sh_jobs.yaml: config/crd/volcano/bases/batch.volcano.sh_jobs.yaml
  jobs/volcano-job.yaml: example/job.yaml
project-codeflare/appwrapper/b47a99ee8e289ddd9f968069f1fe61decbb5ef8c: # v1.2.1
  crds/appwrapper/workload.codeflare.dev_appwrappers.yaml: config/crd/bases/workload.codeflare.dev_appwrappers.yaml
  jobs/appwrapper.yaml: samples/wrapped-job.yaml
kubeflow/katib/578e60f1ce83dbb5e7151026a3bdc4de233947fc: # v0.19.0
  crds/katib/experiment.yaml: manifests/v1beta1/components/crd/experiment.yaml
  crds/katib/suggestion.yaml: manifests/v1beta1/components/crd/suggestion.yaml
  crds/katib/trial.yaml: manifests/v1beta1/components/crd/trial.yaml
  experiments/random.yaml: examples/v1beta1/hp-tuning/random.yaml
  experiments/grid.yaml: examples/v1beta1/hp-tuning/grid.yaml
  experiments/tpe.yaml: examples/v1beta1/hp-tuning/tpe.yaml
  experiments/cma-es.yaml: examples/v1beta1/hp-tuning/cma-es.yaml
  experiments/hyperband.yaml: examples/v1beta1/hp-tuning/hyperband.yaml
  experiments/bayesian-optimization.yaml: examples/v1beta1/hp-tuning/bayesian-optimization.yaml
  experiments/hyperopt-distribution.yaml: examples/v1beta1/hp-tuning/hyperopt-distribution.yaml
  experiments/simple-pbt.yaml: examples/v1beta1/hp-tuning/simple-pbt.yaml
  experiments/median-stop.yaml: examples/v1beta1/early-stopping/median-stop.yaml
  experiments/file-metrics-collector.yaml: examples/v1beta1/metrics-collector/file-metrics-collector.yaml
  experiments/file-metrics-collector-with-json-format.yaml: examples/v1beta1/metrics-collector/file-metrics-collector-with-json-format.yaml
  experiments/custom-metrics-collector.yaml: examples/v1beta1/metrics-collector/custom-metrics-collector.yaml
  experiments/trial-metadata-substitution.yaml: examples/v1beta1/trial-template/trial-metadata-substitution.yaml
  experiments/long-running-resume.yaml: examples/v1beta1/resume-experiment/long-running-resume.yaml
  experiments/pytorchjob-mnist.yaml: examples/v1beta1/kubeflow-training-operator/pytorchjob-mnist.yaml
  experiments/tfjob-mnist-with-summaries.yaml: examples/v1beta1/kubeflow-training-operator/tfjob-mnist-with-summaries.yaml
  experiments/argo-workflow.yaml: examples/v1beta1/argo/argo-workflow.yaml
kubernetes-sigs/kueue/8eab68778fc1b52affe165fdf5af29d1e9b4f3cb: # v0.19.2
  crds/kueue/kueue.x-k8s.io_workloads.yaml: config/components/crd/bases/kueue.x-k8s.io_workloads.yaml
  jobs/job.yaml: site/static/examples/jobs/sample-job.yaml
  jobs/pod.yaml: site/static/examples/pods-kueue/kueue-pod.yaml
  jobs/pod-group.yaml: site/static/examples/pods-kueue/kueue-pod-group.yaml
