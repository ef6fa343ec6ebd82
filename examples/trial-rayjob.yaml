# Needs KubeRay.
apiVersion: kubeflow.org/v1beta1
kind: Trial
metadata:
  name: ray
spec:
  objective: {type: maximize, objectiveMetricName: nodes}
  runSpec:
    apiVersion: ray.io/v1
    kind: RayJob
    spec:
      entrypoint: python -c "import ray; ray.init(); print('nodes=%d' % len(ray.nodes()))"
      shutdownAfterJobFinishes: true # without it, a RayJob cannot be suspended
      rayClusterSpec:
        headGroupSpec:
          rayStartParams: {}
          template:
            spec:
              containers:
                - name: head
                  image: rayproject/ray:2.52.0
