apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-volcano
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
