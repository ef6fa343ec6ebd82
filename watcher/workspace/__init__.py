"""Gives each Trial the user's project as it was, and keeps what the Trial writes in a folder of its own.

    snapshot   copies the project's code and small files, once for a search
    launch     the private record of one `tune` or `retry`: the snapshot, the environment and the options
    creation   makes a launch, and finds the best view that the machine allows
    folder     a Trial's folder, before, while and after its script runs
    views      the two ways to show the project to a script: an overlay mount, or a mirror of copies and links
    launcher   the process that sets such a view up, runs the script, and ends all that the script has started
    gpus       which GPUs the machine has

    selection  for a cluster: which files of the project go there
    archive    their form on the way, and that of a Trial's files on the way back
    in_pod     the program that unpacks the one, and sends the other

docs/local.md and docs/cluster.md describe the result as users see it.
"""
