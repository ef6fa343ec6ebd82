# The defaults give the same objects as `kubectl apply -k deploy`, with the CRDs and without the Namespace.

image:
  # Jobs with a Trial's folder, or with a file or push collector, run this image too, so their namespaces must be able to pull it.
  repository: trial-watcher
  tag: "" # the chart's appVersion if empty
  digest: "" # sha256:..., which then decides what is pulled
  pinPublished: true # a published chart pulls its own image by the digest, unless you name another image
  pullPolicy: ""
imagePullSecrets: [] # [{name: SECRET}]

replicas: 2 # a leader and a standby
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: [] # if empty, the replicas prefer different nodes
podLabels: {}
podAnnotations: {}
extraArgs: [] # for `trial-watcher run`, such as --max-in-flight=64
extraEnv: []

# The controller's config; see docs/configuration.md. Each key replaces that of config/watcher.yaml, and a change
# applies without a restart. Unless singleNamespace is set, the release's namespace is added to excludedNamespaces.
config: {}

# Serve only the release's namespace, with Roles in place of ClusterRoles.
singleNamespace: false

crds:
  # They are upgraded with the chart, and an uninstall keeps them. Only one release in a cluster can own them.
  install: true

# The job kinds on which the controller has rights, by operator.
kinds:
  batch: true
  jobset: true
  kuberay: true
  kueue: true
  mpi-operator: true
  spark: true
  trainer: true
  training-operator: true
  volcano: true
  # These can start anything.
  appwrapper: false
  argo: false
  pods: false
  tekton: false

# More kinds, each by the name of its CRD, such as widgets.example.com.
extraKinds: []

# The folders of deploy/components. Each that adds an object also takes `labels` for it.
components:
  # These two need the Prometheus Operator's CRDs.
  service-monitor: {enabled: false}
  alerts: {enabled: false}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: {enabled: false}
  # Who may scrape. `from` is a list of NetworkPolicy peers; if it is empty, the namespace `monitoring` may.
  network-policy: {enabled: false, from: []}
  # Keeps renewals of the Lease ahead of the controller's other requests.
  flow-schema: {enabled: false}
  # Let `edit` and `admin`, or `kubeflow-edit` and `kubeflow-admin`, run Trials, and so every granted kind.
  kubernetes-roles: {enabled: false}
  kubeflow-roles: {enabled: false}
