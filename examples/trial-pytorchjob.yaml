# Needs the Kubeflow training operator. Until that is installed, the Trial waits with KindNotInstalled.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: torch
spec:
  objective: {type: maximize, objectiveMetricName: ranks}
  runSpec:
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    spec:
      pytorchReplicaSpecs:
        Master: &replica
          replicas: 1
          restartPolicy: Never
          template:
            spec:
              containers:
                - name: pytorch
                  image: python:3.12-slim
                  command: [python3, -c, "import os; print('ranks=' + os.environ['WORLD_SIZE'])"]
        Worker: *replica
