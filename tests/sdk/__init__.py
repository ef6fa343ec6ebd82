"""Programs that use Katib's SDKs as people do, and the environment in which they run."""
