"""A stand-in for an OpenAI-compatible server, with the bodies that OpenAI's API reference gives."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    return 200, {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13},
    }


def error(status, message, code=None):
    details = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return status, {"error": details}


@contextlib.contextmanager
def chat_server(respond):
    """`respond` takes the last message, and returns the text of a reply, or a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.bodies.append(body)
            server.keys.append(self.headers["Authorization"])
            answer = server.respond(body["messages"][-1]["content"])
            status, document = completion(answer) if isinstance(answer, str) else answer
            with contextlib.suppress(OSError):  # The client may have been killed.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(document).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.respond, server.bodies, server.keys = respond, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
