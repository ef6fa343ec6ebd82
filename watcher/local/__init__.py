"""A Kubernetes cluster for one machine: a real control plane, and a node that runs pods as processes."""

NO_ISOLATION_WARNING = (
    "Pods on the local cluster run without isolation: each container's command is an ordinary process on "
    "this machine, with your user's rights and files. Images, volumes and limits are ignored. "
    "Apply only manifests that you trust."
)
