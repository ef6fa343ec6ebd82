"""Our own tables: small real networks, trained with a warm-up and a decay, and validated on few examples."""

from pathlib import Path

import numpy

from benchmarks.search.tasks import Dimension, Recorded, Training

FILE = Path(__file__).with_suffix(".npz")  # `record_networks.py` writes it
PROBLEMS = ("digits", "text")
DECAYS = ("cosine", "step", "linear")
TABLES = tuple((problem, decay) for problem in PROBLEMS for decay in DECAYS)


class Networks(Recorded):
    """The loss is the cross-entropy of a sample of the validation set. All runs take equally long."""

    dimensions = (
        Dimension("learning_rate", 1e-4, 1, log=True),
        Dimension("one_minus_beta1", 0.01, 1, log=True),
        Dimension("weight_decay", 1e-4, 1, log=True),
        Dimension("dropout", 0, 0.5),
        Dimension("warm_up", 0, 0.5),  # as a share of the updates
    )

    def __init__(self, name: str) -> None:
        with numpy.load(FILE) as data:
            points, curves = data["points"][int(name)], data["losses"][int(name)].astype(float)
        times = numpy.arange(1, curves.shape[1] + 1) / curves.shape[1]
        super().__init__(points, [Training(each, times) for each in curves])
        self.typical = float(numpy.median(self.bests))
