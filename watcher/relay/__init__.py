"""The sidecar of the file collectors: it copies what a job writes to files into its own log.

It runs in every such pod, so it imports nothing of the service. Its command line must keep working, since
`run --relay-image` can pair it with a service of another release.
"""

COMPLAINT = b"trial-watcher relay: "  # starts a line that is the relay's own, and not the job's

# Event files and pushed values are printed as one JSON object a line, which maps metrics to their values as
# text. It may also have these keys, which an older controller ignores.
STEP_KEY = "trial-watcher/step"  # the job's own number for the step of these values
SERIES_KEY = "trial-watcher/series"  # what stands before a tag in its full name, such as "validation/"
