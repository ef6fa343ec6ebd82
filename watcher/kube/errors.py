"""The two ways in which a request fails. Which one decides whether it is worth sending again."""

import msgspec


class ApiError(Exception):
    def __init__(self, code: int, message: str, name: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code  # 0 when no answer came
        self.message = message
        self.name = name  # of the object that the server speaks of, if any
        self.retry_after = retry_after

    @property
    def object_is_absent(self) -> bool:
        """A 404 that names no object means that the version is not served, and proves nothing."""
        return self.code == 404 and bool(self.name)

    @property
    def denied_by_rbac(self) -> bool:
        """Quotas and admission answer 403 as well."""
        return self.code == 403 and " cannot " in self.message and 'User "' in self.message

    @property
    def is_about_the_server(self) -> bool:
        """The server is away, busy or does not know us, which says nothing of the object in the request."""
        return self.code in (0, 401, 429) and isinstance(self, PassingError)

    @property
    def is_by_admission(self) -> bool:
        """A webhook or a policy has refused the object. Unlike the schema, it may change its mind."""
        return "admission webhook" in self.message or "ValidatingAdmissionPolicy" in self.message

    @property
    def rejects_manifest(self) -> bool:
        return self.code in (400, 413, 422) and not self.is_by_admission


class PermanentError(ApiError):
    """The server understood and said no. Nothing was written."""


class PassingError(ApiError):
    """The same request may work later. A write may have landed all the same."""

    @property
    def cache_is_warming(self) -> bool:
        """The 429 that a resource gives for a moment after its first use; not a sign of load."""
        return self.code == 429 and "storage is (re)initializing" in self.message


class _Details(msgspec.Struct, rename="camel"):
    name: str = ""
    retry_after_seconds: float = 0


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""
    details: _Details | None = None


def error_from(body: bytes | str, code: int | None = None, retry_after: str = "") -> ApiError:
    """From a response, or from an ERROR event, whose code is in its body."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:
        text = body.decode(errors="replace") if isinstance(body, bytes) else body
        status = _Status(message=text.strip()[:500])
    code = code or status.code
    details = status.details or _Details()
    wait = float(retry_after) if retry_after.isdecimal() else details.retry_after_seconds
    # A webhook may answer with any code, and its 401 or 429 is only about the object that it refuses.
    is_passing = code >= 500 or (code in (401, 408, 429) and "admission webhook" not in status.message)
    kind = PassingError if is_passing else PermanentError
    return kind(code, status.message or f"HTTP {code}", details.name, wait)
