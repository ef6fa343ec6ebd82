# Lets Trials run as AppWrappers, which can wrap any object.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - role.yaml
