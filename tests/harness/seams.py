"""A script whose two streams the runtime glues together, once inside a value and once inside a name."""

# Every loss that the bar shows is 0.73, and the other stream prints the accuracies.
GLUED = """
import os, time
redraw = b"\\r 50%|#####     | 1/2 [00:01<00:01, val_acc=0.99, loss=0.73]"
def write(stream, text):
    os.write(stream, text)
    time.sleep(0.5)  # the runtime reads the two pipes apart, so only time orders them
for place, line in [(redraw.index(b".73"), b"acc=0.25 step=200\\n"), (redraw.index(b"acc"), b"acc=0.5\\n")]:
    count, rest = divmod(16384 - place, len(redraw))
    write(2, b" " * rest + redraw * (count + 100))  # containerd stores a part once it has read 4 KiB more
    write(1, line)
    write(2, b"\\n")
"""
OBJECTIVE = {"type": "minimize", "objectiveMetricName": "loss", "additionalMetricNames": ["acc"]}
SEAMS = ["loss=0acc=0.25 step=200\n.73]", "val_acc=0.5\nacc=0.99"]
EXPECTED = {"loss": ("0.73",) * 3, "acc": ("0.25", "0.5", "0.5")}
