# Neither role reads jobs, pods, logs or Events, since RBAC cannot confine that to those of Trials.
# The built-in `view` does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources: [trials, experiments]
    verbs: [get, list, watch]
---
# Not added to the built-in `edit` role: whoever may create a Trial may create every allowed kind of job
# in that namespace. Bind it on purpose, or add the component kubernetes-roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-editor
rules:
  - apiGroups: [kubeflow.org]
    resources: [trials, experiments]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# For `tune --code`, which stores the code in Secrets. `rerun` reads them to make its own copy, and
# `tune --secret` looks whether one exists. The built-in `edit` has these rights already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-uploader
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get]
---
# For `best --download`, which gets a Trial's files through a port of a pod. `edit` has this right too.
# An API server checks `get` for a WebSocket, and since Kubernetes 1.35 also `create`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trial-watcher-downloader
rules:
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
