"""What operators see of the process: metrics, probes and logs."""
