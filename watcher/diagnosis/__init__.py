"""Finds what a job that exists is waiting for, from its pods, its Events and its Kueue Workload.

The controller and the `status` command each gather the `Evidence`, and both call `obstacles.diagnose`.
`idleness` finds the times at which the job could not run, which a deadline does not count. No I/O.
"""
