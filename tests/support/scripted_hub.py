"""How the scripted server speaks as Hugging Face's hub, for the folders in its `hub`."""

import hashlib
import re

_COMMIT = "1" * 40
_BEFORE_HOLD = 32 * 2**20


def look_up(handler, received):
    route = re.fullmatch(r"/api/models/(.+?)(?:/tree/main)?|/(.+)/resolve/\w+/(.+)", received.path)
    if not route:
        return False
    name = route[1] or route[2]
    folder = handler.server.hub.get(name)
    if not folder:
        return handler.answer(404, {"error": "Not found"}, {"X-Error-Code": "RepoNotFound"})
    if received.path.endswith("/tree/main"):
        sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
        tree = [{"type": "file", "path": n, "size": size, "oid": n} for n, size in sizes.items()]
        return handler.answer(200, tree)
    if route[1]:
        return handler.answer(200, {"id": name, "sha": _COMMIT})
    _send(handler, folder / route[3])
    return True


def _send(handler, path):
    handler.send_response(200)
    handler.send_header("Content-Length", str(path.stat().st_size))
    handler.send_header("ETag", hashlib.sha1(path.name.encode()).hexdigest())
    handler.send_header("X-Repo-Commit", _COMMIT)
    handler.end_headers()
    if handler.command == "GET":
        with path.open("rb") as file:
            while data := file.read(_BEFORE_HOLD):
                handler.wfile.write(data)
                if len(data) == _BEFORE_HOLD and handler.server.pull.hold:
                    handler.wait_for(handler.server.pull.hold)
