apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: trial-watcher
  namespace: trial-watcher
spec:
  jobLabel: app.kubernetes.io/name # the alerts and the dashboard select job="trial-watcher"
  selector:
    matchLabels:
      app.kubernetes.io/name: trial-watcher
  endpoints:
    - port: http
      interval: 30s
      honorLabels: true # in the katib_* metrics, `namespace` is the Trial's
