apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trial-watcher-lease
  namespace: trial-watcher
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trial-watcher-lease
  namespace: trial-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trial-watcher-lease}
subjects:
  - {kind: ServiceAccount, name: trial-watcher, namespace: trial-watcher}
