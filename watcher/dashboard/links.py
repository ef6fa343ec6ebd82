"""The dashboard's addresses, and the commands that it shows in place of buttons."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, urlencode


class Links(NamedTuple):
    command: Callable[..., str]  # from a namespace and a command's words to a line to paste

    def experiment(self, namespace: str, name: str) -> str:
        return f"/experiments/{quote(namespace, safe='')}/{quote(name, safe='')}"

    def trial(self, namespace: str, name: str) -> str:
        return f"/trials/{quote(namespace, safe='')}/{quote(name, safe='')}"


class TableView(NamedTuple):
    """Which rows of the table of Trials are shown. It is the query of the page's address."""

    sort: str = ""  # a column's key, after a minus sign for the descending order
    state: str = ""
    group: str = ""  # a reason for waiting, a Trial with whose cause others failed, or * for all failures
    page: int = 1

    def link(self, **changes: str | int) -> str:
        query = self._asdict() | {"page": 1} | changes
        return "?" + urlencode(
            {key: value for key, value in query.items() if value != self._field_defaults[key]}
        )
