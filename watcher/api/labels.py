"""The labels, variables and names that we put on objects, and those of others that we read."""

FIELD_MANAGER = "trial-watcher"

PREFIX = "trial-watcher/"
TRIAL_UID = PREFIX + "trial-uid"
POD_INDEX = PREFIX + "pod-index"
SERVED_NAMESPACES = PREFIX + "namespaces"  # an annotation of the Lease
PROFILE = PREFIX + "profile"  # an annotation of a CRD
SUSPENDED_BY_EXPERIMENT = PREFIX + "suspended-by-experiment"
TEMPLATE = PREFIX + "template"
INITIAL_POINT = PREFIX + "initial-point"
STOP_MESSAGE = PREFIX + "stop-message"  # an annotation of a Trial
CUT_OFF = PREFIX + "cut-off"  # beside it, if a stopping rule is the cause
PARENT = PREFIX + "parent"  # an annotation of a Trial, since a name can be too long for a label
# `tune` annotates its job template with these, so that each Trial has those of its own start.
FOLDER = PREFIX + "folder"  # holds local Trials' folders
OUTPUTS = PREFIX + "outputs"  # the same on a cluster, as CLAIM:PATH
CODE_SECRETS = PREFIX + "code-secrets"  # the names of the Secrets that hold the snapshot, on a cluster
CODE = PREFIX + "code"  # the hash of the snapshot
GIT_COMMIT = PREFIX + "git-commit"
LOCAL_OPTIONS = PREFIX + "local-options"  # such as --share, as JSON, so that `apply` can heed them
CLUSTER_OPTIONS = PREFIX + "cluster-options"  # the same for --code and the like
LAUNCHES = PREFIX + "launches"  # the names of all that the search has had, which keeps them on the disk

FOLDER_VOLUME = "trial-watcher-folder"  # a container that mounts it gets the Trial's folder
FOLDER_CONTAINER = "prepare-trial-folder"
OWN_IMAGE = "trial-watcher.invalid/controller"  # in a template, it stands for the controller's own image

KATIB_EXPERIMENT = "katib.kubeflow.org/experiment"
KATIB_TRIAL = "katib.kubeflow.org/trial"
KATIB_PBT_DOMAIN = "pbt.suggestion.katib.kubeflow.org"
KATIB_PBT_GENERATION = KATIB_PBT_DOMAIN + "/generation"
KATIB_PBT_PARENT = KATIB_PBT_DOMAIN + "/parent"
KATIB_TEMPLATES = "katib.kubeflow.org/component=trial-templates"

TRIAL_NAME_VARIABLE = "KATIB_TRIAL_NAME"
PARENT_VARIABLE = "TRIAL_PARENT_NAME"
DIR_VARIABLE, PARENT_DIR_VARIABLE, PORT_VARIABLE = "TRIAL_DIR", "TRIAL_PARENT_DIR", "TRIAL_PORT"
ATTEMPT_VARIABLE = "TRIAL_ATTEMPT_ID"  # only for pbt; the same in all pods of one attempt
PARAMETER_VARIABLE = "KUBEFLOW_TRAINER_OPT_"  # followed by the parameter's name
# Rich draws Lightning's progress bar, and without a terminal shows only its last state. These make it draw
# every state, on a line that is wide enough for the metrics.
RICH_VARIABLES = {"TTY_COMPATIBLE": "1", "COLUMNS": "250"}
POD_INDEX_VARIABLE = "POD_GROUP_INDEX"
POD_COUNT_VARIABLE = "POD_GROUP_SIZE"

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
KUEUE_PRIORITY = "kueue.x-k8s.io/priority-class"
KUEUE_MANAGED = "kueue.x-k8s.io/managed"  # on a pod that Kueue has taken, with or without a queue
KUEUE_JOB_UID = "kueue.x-k8s.io/job-uid"
KUEUE_GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
KUEUE_GROUP_COUNT = "kueue.x-k8s.io/pod-group-total-count"
KUEUE_RETRIABLE = "kueue.x-k8s.io/retriable-in-group"

LOCAL_RUNTIME = "local://"  # starts the id of a container that the local node runs
LOCAL_WAIT = "WaitingForMachine"  # the reason why a local pod is not scheduled, such as a full disk
LOCAL_DISRUPTION = "LocalClusterInterrupted"  # the reason of a local pod's condition DisruptionTarget

VELERO_RESTORE = "velero.io/restore-name"  # on each object that Velero has restored

# A ClusterRole with this label is aggregated into the controller's ClusterRole.
AGGREGATE_TO_CONTROLLER = PREFIX + "aggregate-to-controller"
