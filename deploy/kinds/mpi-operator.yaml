apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-mpi-operator
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [get, list, watch, create, patch, delete]
