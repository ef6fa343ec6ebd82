# Hyperband, where a promoted Trial continues from its parent's checkpoint and trains only the missing epochs.
# It needs a real cluster, with storage that all nodes can write. A bucket would serve as well.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ladder-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: ladder
spec:
  objective:
    type: minimize
    objectiveMetricName: loss
    additionalMetricNames: [epochs_trained]
  algorithm:
    algorithmName: hyperband
    algorithmSettings:
      - {name: resource_name, value: epochs}
      - {name: r_l, value: "9"}
  maxTrialCount: 13  # the first bracket: nine Trials of 1 epoch, three of 3 and one of 9
  maxFailedTrialCount: 1
  parameters:
    - {name: rate, parameterType: double, feasibleSpace: {min: "0.01", max: "2"}}
    - {name: epochs, parameterType: int, feasibleSpace: {min: "1", max: "9"}}
  trialTemplate:
    trialParameters:
      - {name: own, reference: "${trialSpec.Name}"}
      - {name: parent, reference: "${trialSpec.ParentName}"}
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0
        template:
          spec:
            volumes:
              - {name: checkpoints, persistentVolumeClaim: {claimName: ladder-checkpoints}}
            containers:
              - name: train
                image: python:3.12-slim
                volumeMounts: [{name: checkpoints, mountPath: /checkpoints}]
                workingDir: /checkpoints
                command:
                  - python3
                  - -c
                  - |
                    import json, pathlib, sys
                    rate, epochs, own, parent = float(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
                    done, weight = json.loads(pathlib.Path(parent).read_text()) if parent else (0, 1)
                    for _ in range(done, epochs):
                        weight -= rate * weight
                    pathlib.Path(own).write_text(json.dumps([epochs, weight]))
                    print(f"loss={weight**2} epochs_trained={epochs - done}")
                args:
                  - ${trialParameters.rate}
                  - ${trialParameters.epochs}
                  - ${trialParameters.own}
                  - ${trialParameters.parent}
