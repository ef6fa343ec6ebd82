"""What integration tests share: an administrator's client, the service as a process, and a faulty network."""
