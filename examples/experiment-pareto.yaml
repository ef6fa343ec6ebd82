# Two objectives and a constraint: a sum that should be exact and have few terms, within a bound on its cost.
# `trial-watcher status series` shows the front.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: series
spec:
  objective:
    type: minimize
    objectiveMetricName: error
    additionalObjectives:
      - {type: minimize, metricName: terms}
    constraints:
      - {metricName: cost, max: 300}
  algorithm: {algorithmName: tpe}
  maxTrialCount: 8
  initialPoints:
    - {terms: 5, digits: 4}
  parameters:
    - {name: terms, parameterType: int, feasibleSpace: {min: "1", max: "40"}}
    - {name: digits, parameterType: int, feasibleSpace: {min: "1", max: "15"}}
  trialTemplate:
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
              - name: sum
                image: python:3.12-slim
                command:
                  - python3
                  - -c
                  - |
                    import math, sys
                    terms, digits = map(int, sys.argv[1:])
                    total = sum(round(1 / n / 2**n, digits) for n in range(1, terms + 1))
                    print(f"error={abs(total - math.log(2))} terms={terms} cost={terms * digits}")
                args: ["${trialParameters.terms}", "${trialParameters.digits}"]
