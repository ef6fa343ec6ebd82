# Only heavy-ball has a momentum, so this grid has 2 + 2 * 2 points. The other jobs get no --momentum.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: descent
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  algorithm: {algorithmName: grid}
  parameters:
    - {name: method, parameterType: categorical, feasibleSpace: {list: [plain, heavy-ball]}}
    - {name: rate, parameterType: discrete, feasibleSpace: {list: ["0.01", "0.1"]}}
    - {name: momentum, parameterType: discrete, feasibleSpace: {list: ["0.5", "0.9"]}}
  conditionalParameters:
    momentum: {method: [heavy-ball]}
  trialTemplate:
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
              - name: descend
                image: python:3.12-slim
                command:
                  - python3
                  - -c
                  - |
                    import argparse
                    parser = argparse.ArgumentParser()
                    parser.add_argument("--method")
                    parser.add_argument("--rate", type=float)
                    parser.add_argument("--momentum", type=float, default=0)
                    options = parser.parse_args()
                    place, speed = 1, 0
                    for _ in range(20):
                        speed = options.momentum * speed - options.rate * 2 * place
                        place += speed
                    print(f"loss={place**2}")
                args:
                  - --method=${trialParameters.method}
                  - --rate=${trialParameters.rate}
                  - --momentum=${trialParameters.momentum}
