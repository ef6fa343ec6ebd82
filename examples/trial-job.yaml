# A batch Job whose printed metric ends up in the Trial's status.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: hello
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  retryLimit: 1
  activeDeadlineSeconds: 600
  runSpec:
    apiVersion: batch/v1
    kind: Job
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: python:3.12-slim
              command: [python3, -c, "for step in range(1, 6): print(f'loss={1 / step}')"]
