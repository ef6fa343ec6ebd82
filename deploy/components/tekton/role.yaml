apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-tekton
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns, taskruns]
    verbs: [get, list, watch, create, patch, delete]
