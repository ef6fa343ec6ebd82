"""What trial-watcher is compared with. Each peer is a program that runs batch Job Trials."""
