"""Refusals and failures, in OpenAI's shape."""

import math

from starlette.responses import JSONResponse

from duologue.errors import LimitError, ProviderError, StoreError
from duologue.hosting.allowance import AllowanceError

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, wait: float = 0
    ) -> None:
        super().__init__(message)
        self.status, self._wait = status, wait
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> JSONResponse:
        headers = {"Retry-After": str(math.ceil(self._wait))} if self._wait else {}
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return JSONResponse(self.body, self.status, headers)


def unsupported(param: str, why: str = "") -> ApiError:
    message = f"{param} is not supported. {why or 'Leave it out.'}"
    return ApiError(400, "unsupported_parameter", message, param)


def from_failure(error: BaseException) -> ApiError:
    """A provider's own words can name the owner's accounts and addresses, so none is passed on."""
    fault = error.fault if isinstance(error, ProviderError) else ""
    if isinstance(error, AllowanceError):
        return ApiError(429, "insufficient_quota", str(error))
    if isinstance(error, ProviderError) and fault == "rate_limit":
        message = "The persona's model is over its rate limit. Try again shortly."
        return ApiError(429, "rate_limit_exceeded", message, wait=error.retry_after or 1)
    if isinstance(error, LimitError) or fault == "overflow":
        message = "The last message does not fit in the persona's window. Shorten it."
        return ApiError(400, "context_length_exceeded", message, "messages")
    if isinstance(error, StoreError):
        return ApiError(503, "storage_failed", "Duologue's database is failing. Try again later.")
    advice = "Its owner can see why by chatting with it in the app."
    return ApiError(502, f"model_{fault or 'failed'}", f"The persona could not answer. {advice}")
