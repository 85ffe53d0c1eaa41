"""GET /v1/models and POST /v1/chat/completions."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from http import HTTPMethod
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from duologue.domain.conversation import Conversation
from duologue.errors import DuologueError
from duologue.hosting.workspaces import Workspaces
from duologue.server.v1 import errors
from duologue.server.v1.answering import ServedReply
from duologue.server.v1.clients import Clients, TokenHolder
from duologue.server.v1.completion import Completion
from duologue.server.v1.errors import ApiError

MAX_BODY_BYTES = 10_000_000

_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_Handler = Callable[[Request, TokenHolder], Awaitable[Response]]


def routes(workspaces: Callable[[], Workspaces], base_path: str = "") -> list[Route]:
    clients, root = Clients(workspaces), "/" + f"{base_path.strip('/')}/v1".lstrip("/")

    async def serve(handle: _Handler, request: Request) -> Response:
        try:
            client = await asyncio.to_thread(
                clients.admit, request.headers.get("authorization", "")
            )
            return await handle(request, client)
        except ApiError as error:
            return error.response()
        except DuologueError as error:
            return errors.from_failure(error).response()
        except ClientDisconnect:
            return Response(status_code=499)

    return [
        Route(f"{root}/models", partial(serve, _models)),
        Route(f"{root}/chat/completions", partial(serve, _complete), methods=["POST"]),
        Route(f"{root}/{{rest:path}}", partial(serve, _unknown), methods=list(HTTPMethod)),
    ]


async def _unknown(request: Request, client: TokenHolder) -> Response:
    advice = "Duologue answers GET /v1/models and POST /v1/chat/completions."
    raise ApiError(404, "unknown_url", f"There is no such address. {advice}")


async def _models(request: Request, client: TokenHolder) -> Response:
    listed = [
        {
            "id": e.id,
            "object": "model",
            "created": int(e.created),
            "owned_by": "duologue",
            "name": e.name,
        }
        for e in await asyncio.to_thread(client.personas)
    ]
    return JSONResponse({"object": "list", "data": listed})


async def _complete(request: Request, client: TokenHolder) -> Response:
    asked, chat = await asyncio.to_thread(_prepare, client, await _body(request))
    answer = ServedReply(client, asked, chat)
    leaving = asyncio.ensure_future(request.receive())  # All that is left to receive is that.
    leaving.add_done_callback(lambda _: answer.stop())
    head = {"id": f"chatcmpl-{chat.id}", "created": int(time.time()), "model": asked.model}
    pieces = answer.pieces()
    if asked.stream:
        first = await anext(pieces, "")  # So that a request that cannot start gets its status.
        events = _events(head, first, pieces, answer, with_usage=asked.stream_options.include_usage)
        return StreamingResponse(events, headers=_UNBUFFERED, media_type="text/event-stream")
    async for _ in pieces:
        pass
    message = {"role": "assistant", "content": answer.text, "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason}
    return JSONResponse(
        {**head, "object": "chat.completion", "choices": [choice], "usage": answer.usage}
    )


async def _body(request: Request) -> bytes:
    advice = f"A request may have {MAX_BODY_BYTES // 10**6} MB. Send fewer or shorter messages."
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                break
        else:
            return bytes(body)
    raise ApiError(413, "request_too_large", advice)


def _prepare(client: TokenHolder, body: bytes) -> tuple[Completion, Conversation]:
    asked = Completion.read(body)
    return asked, asked.as_chat(client.speaker(asked.model))


async def _events(
    head: dict[str, Any],
    first: str,
    rest: AsyncIterator[str],
    answer: ServedReply,
    *,
    with_usage: bool,
) -> AsyncIterator[str]:
    def event(**fields: object) -> str:
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def chunk(finish_reason: str | None = None, **delta: str) -> str:
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    try:
        yield chunk(role="assistant", content=first)
        async for piece in rest:
            yield chunk(content=piece)
        yield chunk(answer.finish_reason)
        if with_usage:
            yield event(choices=[], usage=answer.usage)
        yield "data: [DONE]\n\n"
    except ApiError as error:
        yield f"data: {json.dumps(error.body)}\n\n"
    finally:
        answer.stop()
