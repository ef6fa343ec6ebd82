apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: trial-watcher
configMapGenerator:
  - name: trial-watcher
    files: [watcher.yaml]
    options:
      disableNameSuffixHash: true # an edit reaches the running pods instead of replacing them
