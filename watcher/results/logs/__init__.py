"""Following the logs of a job's primary containers. `source.LogSource` is the way in."""
