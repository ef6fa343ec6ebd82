# Roles do not aggregate, so the job kinds are listed here. Remove and add rules as you need.
- {op: replace, path: /kind, value: Role}
- {op: remove, path: /aggregationRule}
- op: add
  path: /rules
  value:
    - apiGroups: [batch, batch.volcano.sh]
      resources: [jobs]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [jobset.x-k8s.io]
      resources: [jobsets]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [kubeflow.org]
      resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [ray.io]
      resources: [rayjobs]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [ray.io]
      resources: [rayclusters]
      verbs: [get]
    - apiGroups: [sparkoperator.k8s.io]
      resources: [sparkapplications]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [trainer.kubeflow.org]
      resources: [trainjobs]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [kueue.x-k8s.io]
      resources: [workloads]
      verbs: [get, list, watch, patch, delete]
