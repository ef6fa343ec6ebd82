apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trial-watcher
  namespace: trial-watcher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # a pod that cannot get ready must not block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: trial-watcher
