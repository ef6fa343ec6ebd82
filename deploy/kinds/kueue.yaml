# To say why a job is not admitted, to suspend it, and to release the quota of a pod group that has failed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-kueue
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch, patch, delete]
