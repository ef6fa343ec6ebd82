"""The worst legal objects, one case for each dimension of the limits.

A case takes a share, and gives objects of that share of the largest size. The tests use small shares.
"""

import json
from collections.abc import Callable

from benchmarks import manifests
from benchmarks.api import Json, Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
WIDGET = manifests.custom_kind(0)

_X = "${trialParameters.x}"
_WIDGET_YAML = f"apiVersion: {WIDGET.api_version}\nkind: Widget\nspec:\n  x: {_X}\n"

Case = Callable[[float], list[Json]]


def _numbers(most: int, share: float) -> range:
    return range(max(1, int(most * share)))


def _widget(**spec: object) -> Json:
    return manifests.manifest(WIDGET, spec)


def _trials(count: int, run_spec: Json, **spec: object) -> list[Json]:
    return [manifests.trial(f"trial-{number}", run_spec, **spec) for number in range(count)]


def _experiments(count: int, template: Json, **spec: object) -> list[Json]:
    experiments = [manifests.experiment(f"experiment-{number}", 3, 3) for number in range(count)]
    for each in experiments:
        each["spec"] |= {"trialTemplate": {"trialParameters": [{"name": "x", "reference": "x"}], **template}}
        each["spec"] |= spec
    return experiments


def _sharing_yaml(text: str) -> list[Json]:
    labels = {"katib.kubeflow.org/component": "trial-templates"}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "template", "labels": labels},
        "data": {"job.yaml": text},
    }
    source = {"configMapName": "template", "configMapNamespace": "default", "templatePath": "job.yaml"}
    return [config_map, *_experiments(8, {"configMap": source})]


def _searching(parameters: list[Json], algorithm: str) -> list[Json]:
    names = [parameter["name"] for parameter in parameters]
    template = {
        "trialParameters": [{"name": name, "reference": name} for name in names],
        "trialSpec": _widget(values=[f"${{trialParameters.{name}}}" for name in names]),
    }
    return _experiments(5, template, parameters=parameters, algorithm={"algorithmName": algorithm})


def _choices(name: str, numbers: range) -> Json:
    return {"name": name, "parameterType": "categorical", "feasibleSpace": {"list": list(map(str, numbers))}}


def unknown_keys(share: float) -> list[Json]:
    return _trials(5, _widget(), **{f"retainRun{number}": 0 for number in _numbers(40_000, share)})


def tiny_values(share: float) -> list[Json]:
    return _trials(5, _widget(items=[{} for _ in _numbers(170_000, share)]), retryLimit=1)


def deep_nesting(share: float) -> list[Json]:
    return _trials(5, _widget(items=[json.loads("[" * 60 + "]" * 60) for _ in _numbers(4000, share)]))


def assignments(share: float) -> list[Json]:
    pairs = [{"name": f"p{number}", "value": "1"} for number in _numbers(40_000, share)]
    return _trials(5, _widget(), parameterAssignments=pairs)


def pod_labels(share: float) -> list[Json]:
    wanted = {f"label-{number}": "" for number in _numbers(40_000, share)}
    return _trials(5, manifests.job(), primaryPodLabels=wanted, objective=manifests.OBJECTIVE)


def containers(share: float) -> list[Json]:
    pod = manifests.pod("true")
    pod["spec"]["containers"] = [{"name": f"c{number}", "image": "i"} for number in _numbers(3000, share)]
    return _trials(5, pod, objective=manifests.OBJECTIVE)


def metrics_and_filters(share: float) -> list[Json]:
    names = [f"{number:m>128}" for number in _numbers(63, share)]
    filters = [f"(loss)=(\\d+){'x?' * 40}{number}" for number in _numbers(16, share)]
    return _trials(
        50,
        manifests.job(),
        objective=manifests.OBJECTIVE | {"additionalMetricNames": names},
        metricsCollector={"source": {"filter": {"metricsFormat": filters}}},
    )


def pod_group(share: float) -> list[Json]:
    return _trials(1, manifests.pod("#" * 260_000), podGroup={"size": len(_numbers(1000, share))})


def finished_trials(share: float) -> list[Json]:
    return _trials(len(_numbers(400, share)), _widget(text="#" * 500_000), stop="Killed")


def shared_yaml(share: float) -> list[Json]:
    return _sharing_yaml(_WIDGET_YAML + "".join(f"  k{number}: 1\n" for number in _numbers(26_000, share)))


def long_yaml_key(share: float) -> list[Json]:
    key, items = "k" * len(_numbers(150_000, share)), ",".join("1" for _ in _numbers(40_000, share))
    return _sharing_yaml(f"{_WIDGET_YAML}  ? {key}\n  : [{items}]\n")


def yaml_aliases(share: float) -> list[Json]:
    uses = ",".join("*a" for _ in _numbers(900, share))
    return _sharing_yaml(f"{_WIDGET_YAML}  a: &a [{','.join('1' * 100)}]\n  b: [{uses}]\n")


def placeholders(share: float) -> list[Json]:
    return _experiments(5, {"trialSpec": _widget(items=[_X for _ in _numbers(9000, share)])})


def parameters(share: float) -> list[Json]:
    return _searching([_choices(f"p{number}", range(700)) for number in _numbers(200, share)], "random")


def choices(share: float) -> list[Json]:
    return _searching([_choices(f"p{number}", _numbers(10_000, share)) for number in range(15)], "sobol")


def grid(share: float) -> list[Json]:
    return _searching([_choices("a", _numbers(1000, share)), _choices("b", range(1000))], "grid")


def conditions(share: float) -> list[Json]:
    parents = {f"p{number}": ["0"] for number in _numbers(198, share)} | {"wide": ["0"]}
    parameters = [_choices(name, range(100 if name == "wide" else 1)) for name in ("child", *parents)]
    experiments = _searching(parameters, "grid")
    for each in experiments:
        each["spec"]["conditionalParameters"] = {"child": parents}
        each["spec"]["trialTemplate"] = {"trialSpec": _widget()}
    return experiments


def algorithm_settings(share: float) -> list[Json]:
    settings = [{"name": f"random_stat{number}", "value": "1"} for number in _numbers(25_000, share)]
    algorithm = {"algorithmName": "random", "algorithmSettings": settings}
    return _experiments(5, {"trialSpec": _widget(x=_X)}, algorithm=algorithm)


CASES: dict[str, Case] = {
    "5 Trials with 40,000 unknown keys": unknown_keys,
    "5 Trials with 170,000 values in the template": tiny_values,
    "5 Trials with 4,000 values nested 60 deep": deep_nesting,
    "5 Trials with 40,000 parameter assignments": assignments,
    "5 Trials with 40,000 primary pod labels": pod_labels,
    "5 Trials with 3,000 containers": containers,
    "50 Trials with 64 metrics and 16 filters": metrics_and_filters,
    "A pod group of 1,000 with a 260 KB template": pod_group,
    "400 finished Trials of 500 KB": finished_trials,
    "8 Experiments that share 300 KB of YAML": shared_yaml,
    "8 Experiments with a 150 KB YAML key above a list": long_yaml_key,
    "8 Experiments with YAML aliases for 90,000 values": yaml_aliases,
    "5 Experiments with 9,000 placeholders": placeholders,
    "5 Experiments with 200 parameters of 700 choices": parameters,
    "5 Experiments with 15 parameters of 10,000 choices": choices,
    "5 grids of 1,000,000 points": grid,
    "5 grids with 199 parents of a conditional parameter": conditions,
    "5 Experiments with 25,000 algorithm settings": algorithm_settings,
}
