"""Pushes metrics with both SDKs. Usage: push_metrics.py KATIB_ADDRESS, with Trainer's variables set."""

import sys
from unittest import mock

from kubeflow.katib import report_metrics
from kubeflow.trainer import update_trainjob_status


class Tensor(float):
    def __str__(self):
        return f"tensor({self:.4f})"


# Katib's SDK reads its namespace from a fixed path in the pod, which only root could create here.
with mock.patch("kubeflow.katib.utils.utils.open", mock.mock_open(read_data="default"), create=True):
    for epoch, loss in enumerate([0.5, Tensor(0.3), float("nan")]):
        report_metrics({"loss": loss, "epoch": epoch, "undeclared": 1}, sys.argv[1], timeout=60)

assert update_trainjob_status(100, 0, {"loss": 0.25, "current_step": 40})
