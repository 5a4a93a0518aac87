"""The Hub's real client, against a stand-in that answers with the Hub's statuses and headers."""

import hashlib
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from worldstep import InputError
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles

FILES = {"config.json": b'{"model_type": "t5"}', "modules.json": b"[]", "big": bytes(3_500_000)}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """`faults` maps a file's name to a status and an X-Error-Code."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.partition("/resolve/main/")[2]
            usual = (200, None) if name in FILES else (404, "EntryNotFound")
            status, code = server.faults.get(name, usual)
            contents = FILES[name] if status == 200 else b""
            self.send_response(status)
            if code:
                self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(contents).hexdigest()}"')
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            return contents

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, url = {}, f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("time.sleep", lambda _: None)  # The client waits between its tries.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((503, None), "modules.json could not be fetched .*503"),
        ((429, None), "modules.json could not be fetched .*429"),
        ((403, None), "refused access to its modules.json .*403"),
        ((401, "GatedRepo"), "refused access to its modules.json .*401"),
        ((404, "RepoNotFound"), "has no public model of that name"),
    ],
)
def test_only_an_absent_file_counts_as_absent(hub, fault, cause):
    hub.faults["modules.json"] = fault
    with pytest.raises(InputError, match=f"model a/b is missing.*{cause}.*give its folder"):
        PretrainedFiles("a/b").has("modules.json")
    hub.faults["modules.json"] = 404, None  # A mirror sends no error code.
    assert not PretrainedFiles("a/b").has("modules.json")


def test_a_refusal_of_the_weights_is_not_hidden_by_the_other_layouts(hub):
    hub.faults["model.safetensors"] = 403, None
    with pytest.raises(InputError, match=r"refused access to its model\.safetensors .*403"):
        PretrainedFiles("a/b").weights()


def test_offline_what_was_fetched_still_serves_and_the_rest_is_named(hub, monkeypatch):
    assert [PretrainedFiles("a/b").has(name) for name in ("config.json", "absent")] == [True, False]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert [PretrainedFiles("a/b").has(name) for name in ("config.json", "absent")] == [True, False]
    with pytest.raises(InputError, match=r"model a/b is missing.*modules\.json.*give its folder"):
        PretrainedFiles("a/b").has("modules.json")
    with pytest.raises(InputError, match="no such folder, and not a Hugging Face name"):
        PretrainedFiles("/no/such/folder")


def test_a_download_reports_its_progress_once(hub, caplog):
    with caplog.at_level(logging.DEBUG, "worldstep"):
        assert all(PretrainedFiles("a/b").has("big") for _ in range(2))
    reports = [record.progress for record in caplog.records if hasattr(record, "progress")]
    assert reports[-1] == ("Downloading a/b", 3, 3, "MB")
    assert len(set(reports)) == len(reports)
