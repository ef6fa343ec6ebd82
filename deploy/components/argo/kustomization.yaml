# Lets Trials run as Argo Workflows, which can start anything.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - role.yaml
