"""The sidecar of the file collectors: it copies what a job writes to files into its own log.

It runs in every such pod, so it imports nothing of the service. Its command line must keep working, since
`run --relay-image` can pair it with a service of another release.
"""

COMPLAINT = b"trial-watcher relay: "  # starts a line that is the relay's own, and not the job's
