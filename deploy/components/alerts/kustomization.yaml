# Alert rules for the Prometheus Operator. Without it, load the file's `spec` as a rule file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rules.yaml
