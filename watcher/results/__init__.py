"""What training jobs report: following their logs, and turning the text into observations."""

from watcher.results.formats import check_collector
from watcher.results.target import check_primary_container

__all__ = ["check_collector", "check_primary_container"]
