"""What training jobs report: following their logs, and turning the text into observations."""

from watcher.results.formats import check_collector

__all__ = ["check_collector"]
