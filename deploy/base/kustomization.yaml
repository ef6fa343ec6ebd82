# What the cluster-wide install in .. and the overlays share. It is not complete by itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - lease-role.yaml
  - ../../config
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
