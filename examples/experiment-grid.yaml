# A grid over a template that is kept in a ConfigMap. It ends when all six points have run.
apiVersion: v1
kind: ConfigMap
metadata:
  name: templates
  namespace: default
  labels:
    katib.kubeflow.org/component: trial-templates
data:
  job.yaml: |
    apiVersion: batch/v1
    kind: Job
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: score
              image: python:3.12-slim
              command:
                - python3
                - -c
                - |
                  import math, sys
                  print(f"height={getattr(math, sys.argv[1])(float(sys.argv[2]))}")
                - ${trialParameters.wave}
                - ${trialParameters.angle}
---
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: waves
  namespace: default
spec:
  objective: {type: maximize, objectiveMetricName: height}
  algorithm: {algorithmName: grid}
  parameters:
    - name: wave
      parameterType: categorical
      feasibleSpace: {list: [sin, cos]}
    - name: angle
      parameterType: double
      feasibleSpace: {min: "0.5", max: "1.5", step: "0.5"}
  trialTemplate:
    configMap: {configMapName: templates, configMapNamespace: default, templatePath: job.yaml}
    trialParameters:
      - {name: wave, reference: wave}
      - {name: angle, reference: angle}
