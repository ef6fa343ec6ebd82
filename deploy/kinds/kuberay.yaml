apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-kuberay
  labels:
    trial-watcher/aggregate-to-controller: "true"
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, create, patch, delete]
  # In SidecarMode, a RayCluster stands between the job and the pod whose log is read.
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get]
