"""The pods of a job: which they are, how their containers are doing, and which one failed."""
