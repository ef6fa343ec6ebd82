"""The families of tasks, and which of their tasks are for trying ideas.

Each split was fixed before any method was tuned on the family. Try ideas on the tuning tasks only. The 21
other tasks of LCBench are unused, and should stay so.
"""

from functools import cache
from pathlib import Path

from benchmarks.search import networks, opda, tasks

LCBENCH, TASKSET, IMAGENET, DEBERTA, NETWORKS = "LCBench", "TaskSet", "ImageNet", "DeBERTa", "Networks"
FILES = (*tasks.FILES, *(each + opda.SUFFIX for each in opda.IMAGENET_FILES + opda.DEBERTA_FILES))
# Outside LCBench, a task's name is its position in the family.
SPLITS = {
    "tuning": {
        LCBENCH: ("3945", "7593", "126026", "167168", "189873", "189906"),
        TASKSET: ("0", "2", "4"),
        IMAGENET: ("0",),
        DEBERTA: ("0",),
        NETWORKS: ("0", "2", "4"),
    },
    "reporting": {
        LCBENCH: ("34539", "167104", "167181", "167200", "168331", "168910", "189866"),
        TASKSET: ("1", "3", "5"),
        IMAGENET: ("1",),
        DEBERTA: ("1",),
        NETWORKS: ("1", "3", "5"),
    },
}


@cache
def load(folder: Path, family: str, name: str) -> tasks.Task:
    if family == NETWORKS:
        return networks.Networks(name)
    if family == IMAGENET:
        return opda.ImageNet(folder / (opda.IMAGENET_FILES[int(name)] + opda.SUFFIX))
    if family == DEBERTA:
        return opda.Deberta(folder / (opda.DEBERTA_FILES[int(name)] + opda.SUFFIX))
    return tasks.LcBench(folder, name) if family == LCBENCH else tasks.TaskSet(folder, name)
