# One ClusterRole per operator. Kinds that can start anything are opt-in, in ../components.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - batch.yaml
  - jobset.yaml
  - kuberay.yaml
  - kueue.yaml
  - mpi-operator.yaml
  - spark.yaml
  - trainer.yaml
  - training-operator.yaml
  - volcano.yaml
