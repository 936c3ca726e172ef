"""A WSGI application on loopback, behind a layer that records requests and can fail or delay them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    query: str
    range: str | None


@dataclass
class _Fault:
    how: int | str | Callable
    times: int
    method: str | None
    containing: str


class LoopbackServer:
    def __init__(self, application):
        from werkzeug.serving import WSGIRequestHandler, make_server

        class Silent(WSGIRequestHandler):
            def log(self, *_):
                pass

            def date_time_string(self, _=None):
                return super().date_time_string(time.time() + server.clock_ahead)

        server = self

        self._application, self._lock = application, threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=Silent)
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        self._at_once = 0
        self.reset()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reset(self):
        self.requests, self._faults = [], []
        self.latency = self.clock_ahead = 0.0
        self.most_at_once = 0

    def fail(self, how, *, times=1, method=None, containing=""):
        """Answer the next matching requests with this status, or with half of the body if it is "cut".

        A function is called as `how(environ, start_response, application)` and gives the answer.
        """
        self._faults.append(_Fault(how, times, method, containing))

    def _serve(self, environ, start_response):
        request = Request(*map(environ.get, ("REQUEST_METHOD", "PATH_INFO", "QUERY_STRING", "HTTP_RANGE")))
        with self._lock:
            self.requests.append(request)
            how = self._fault_for(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            time.sleep(self.latency)
            if isinstance(how, int):
                return refuse(environ, start_response, how, "InternalError")
            if callable(how):
                return how(environ, start_response, self._application)
            body = b"".join(self._application(environ, start_response))
            return [body[: len(body) // 2] if how == "cut" else body]
        finally:
            with self._lock:
                self._at_once -= 1

    def _fault_for(self, request):
        for fault in self._faults:
            matches = fault.containing in f"{request.path}?{request.query}"
            if fault.times and matches and fault.method in (None, request.method):
                fault.times -= 1
                return fault.how
        return None


def refuse(environ, start_response, status, code, headers=()):
    """An error in the words of S3."""
    environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    start_response(f"{status} Refused", [("Content-Type", "application/xml"), *headers])
    body = f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode()
    return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]


def refusal(status, code, **headers):
    """For `LoopbackServer.fail`."""
    named = [(name.replace("_", "-"), value) for name, value in headers.items()]
    return lambda environ, start_response, _: refuse(environ, start_response, status, code, named)


def web_server(folder, *, ranges=True, missing=404):
    """Serve a folder's files, as `with web_server(folder) as server: server.endpoint`."""
    from werkzeug.exceptions import HTTPException
    from werkzeug.utils import send_from_directory

    def application(environ, start_response):
        path = environ["PATH_INFO"].encode("latin-1").decode().lstrip("/")
        try:
            response = send_from_directory(folder, path, environ, conditional=ranges)
        except HTTPException as error:
            response = error
            error.code = missing if error.code == 404 else error.code
        return response(environ, start_response)

    return LoopbackServer(application)
