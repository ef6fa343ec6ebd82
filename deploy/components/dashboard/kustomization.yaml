# A Grafana dashboard, labelled for the sidecar that loads dashboards from ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: trial-watcher-dashboard
    namespace: trial-watcher
    files: [trial-watcher.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
