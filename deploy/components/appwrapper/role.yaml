apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-appwrapper
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch, create, patch, delete]
