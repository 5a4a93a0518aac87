"""A stand-in for an OpenAI-compatible server, with the bodies that OpenAI's API reference gives."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish_reason="stop", tokens=(10, 3), **more):
    message = {"role": "assistant", "content": text, **more}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    usage["total_tokens"] = sum(count for count in tokens if isinstance(count, int))
    return 200, {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": usage,
    }


def error(status, message, code=None, param=None):
    details = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return status, {"error": details}


@contextlib.contextmanager
def chat_server(respond, whole=False):
    """`respond` takes the last message, or the `whole` request.

    It returns the text of a reply, or a status and a body, which is JSON or an iterator of bytes.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.bodies.append(body)
            server.keys.append(self.headers["Authorization"])
            server.path = self.path
            answer = server.respond(body if whole else body["messages"][-1]["content"])
            status, document = completion(answer) if isinstance(answer, str) else answer
            with contextlib.suppress(OSError):  # The client may have been killed.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                is_json = isinstance(document, dict)
                for part in [json.dumps(document).encode()] if is_json else document:
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.respond, server.bodies, server.keys = respond, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
