# Needs Argo Workflows, and the rights in deploy/components/argo.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: pipeline
spec:
  objective: {type: maximize, objectiveMetricName: accuracy}
  primaryPodLabels: {step: train}
  runSpec:
    apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    spec:
      entrypoint: train
      templates:
        - name: train
          metadata:
            labels: {step: train}
          container:
            image: python:3.12-slim
            command: [python3, -c, "print('accuracy=0.9')"]
