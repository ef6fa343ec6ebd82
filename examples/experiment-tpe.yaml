# Tunes a small neural network that learns to tell a disc from the ring around it. It needs only Python.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: rings
spec:
  objective:
    type: minimize
    objectiveMetricName: loss
    additionalMetricNames: [accuracy]
    metricStrategies:
      - {name: accuracy, value: max}
  algorithm:
    algorithmName: tpe
    algorithmSettings:
      - {name: n_startup_trials, value: "6"}
      - {name: random_state, value: "1"}
  earlyStopping:
    algorithmName: medianstop
  parallelTrialCount: 4
  maxTrialCount: 12
  maxFailedTrialCount: 2
  parameters:
    - name: rate
      parameterType: double
      feasibleSpace: {min: "0.0005", max: "1", distribution: logUniform}
    - name: units
      parameterType: int
      feasibleSpace: {min: "2", max: "12"}
  trialTemplate:
    trialParameters:
      - {name: rate, reference: rate}
      - {name: units, reference: units}
    trialSpec:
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
                args: ["${trialParameters.rate}", "${trialParameters.units}"]
                command:
                  - python3
                  - -c
                  - |
                    import math, random, sys, time

                    rate, units = float(sys.argv[1]), int(sys.argv[2])
                    random.seed(0)
                    points = [(random.uniform(-2, 2), random.uniform(-2, 2), 1) for _ in range(400)]
                    data = [(point, math.hypot(*point[:2]) < 1.5) for point in points]
                    training, validation = data[:250], data[250:]
                    inner = [[random.gauss(0, 1) for _ in range(3)] for _ in range(units)]
                    outer = [random.gauss(0, 0.1) for _ in range(units + 1)]

                    def dot(left, right):
                        return sum(a * b for a, b in zip(left, right))

                    def predict(point):
                        hidden = [math.tanh(dot(row, point)) for row in inner] + [1]
                        return hidden, (1 + math.tanh(dot(outer, hidden) / 2)) / 2

                    for epoch in range(1, 21):
                        for point, inside in training:
                            hidden, chance = predict(point)
                            step = rate * (inside - chance)
                            for row, weight, value in zip(inner, outer, hidden):
                                row[:] = [w + step * weight * (1 - value**2) * x for w, x in zip(row, point)]
                            outer = [weight + step * value for weight, value in zip(outer, hidden)]
                        right = [abs(1 - inside - predict(point)[1]) for point, inside in validation]
                        loss = -sum(math.log(max(chance, 1e-12)) for chance in right) / len(right)
                        accuracy = sum(chance > 0.5 for chance in right) / len(right)
                        print(f"epoch {epoch}: loss={loss:.4f} accuracy={accuracy:.3f}", flush=True)
                        time.sleep(0.15)  # slow enough to watch
