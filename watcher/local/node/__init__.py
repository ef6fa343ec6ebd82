"""The local cluster's one node: scheduler and kubelet in a process that runs pods as its children."""

NODE_NAME = "local"
NODE_ADDRESS = "127.0.0.1"
# On a pod: rotate each container's log at this size, as a kubelet does at `containerLogMaxSize`.
LOG_MAX_BYTES_ANNOTATION = "local.trial-watcher/log-max-bytes"
