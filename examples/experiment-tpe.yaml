# Tunes a small neural network that learns to tell a disc from the ring around it. It needs only Python.
# The script prints as Keras does, which needs no filter, and shows a tqdm bar where tqdm is installed.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: rings
spec:
  objective:
    type: minimize
    objectiveMetricName: val_loss
    additionalMetricNames: [val_accuracy]
    metricStrategies:
      - {name: val_accuracy, value: max}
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
                    import math, os, random, sys, time

                    try:
                        from tqdm import tqdm
                    except ImportError:
                        tqdm = lambda items, **options: items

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

                    def evaluate(examples):
                        right = [abs(1 - inside - predict(point)[1]) for point, inside in examples]
                        loss = -sum(math.log(max(chance, 1e-12)) for chance in right) / len(right)
                        return loss, sum(chance > 0.5 for chance in right) / len(right)

                    for batch in tqdm(range(200), desc="Training", ncols=110, mininterval=0, miniters=1):
                        epoch, part = divmod(batch, 10)
                        if part == 0:
                            print(f"Epoch {epoch + 1}/20", flush=True)
                        for point, inside in training[part::10]:
                            hidden, chance = predict(point)
                            step = rate * (inside - chance)
                            for row, weight, value in zip(inner, outer, hidden):
                                row[:] = [w + step * weight * (1 - value**2) * x for w, x in zip(row, point)]
                            outer = [weight + step * value for weight, value in zip(outer, hidden)]
                        time.sleep(0.015)  # slow enough to watch
                        if part == 9:
                            (loss, accuracy), (val_loss, val_accuracy) = evaluate(training), evaluate(validation)
                            with open(os.environ.get("HISTORY_FILE", os.devnull), "a") as history:
                                print(val_loss, file=history)  # for `trial-watcher demo` to compare with
                            print(
                                f"10/10 - 0s - 15ms/step - accuracy: {accuracy:.4f} - loss: {loss:.4f}"
                                f" - val_accuracy: {val_accuracy:.4f} - val_loss: {val_loss:.4f}",
                                flush=True,
                            )
