# The least that a search needs. With no `algorithm` it is `auto`, and neither that nor the rule has settings.
# The job descends a narrow valley with momentum. Some settings crawl, and some blow up.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: valley
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  earlyStopping: {algorithmName: auto}
  maxTrialCount: 12
  parameters:
    - {name: rate, parameterType: double, feasibleSpace: {min: "0.001", max: "1", distribution: logUniform}}
    - {name: momentum, parameterType: double, feasibleSpace: {min: "0", max: "0.99"}}
  trialTemplate:
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
              - name: train
                image: python:3.12-slim
                command:
                  - python3
                  - -c
                  - |
                    import sys, time
                    rate, momentum = map(float, sys.argv[1:])
                    slopes, place, speed = (0.1, 10), [1, 1], [0, 0]
                    for epoch in range(40):
                        for axis, slope in enumerate(slopes):
                            speed[axis] = momentum * speed[axis] - rate * slope * place[axis]
                            place[axis] += speed[axis]
                        print(f"loss={sum(slope * x * x for slope, x in zip(slopes, place))}", flush=True)
                        time.sleep(0.1)  # slow enough to be stopped
                args: ["${trialParameters.rate}", "${trialParameters.momentum}"]
