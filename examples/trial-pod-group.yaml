# Three pods as one job. Needs the rights in deploy/components/pods.
# To queue the group in Kueue, give runSpec the label kueue.x-k8s.io/queue-name.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: shards
spec:
  podGroup: {size: 3, maxReplacements: 1}
  runSpec:
    apiVersion: v1
    kind: Pod
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: python:3.12-slim
          command: [python3, -c, "print('shard $(POD_GROUP_INDEX) of $(POD_GROUP_SIZE)')"]
