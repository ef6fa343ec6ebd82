apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-trainer
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, create, patch, delete]
