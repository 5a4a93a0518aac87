"""Against a server of our own, on loopback."""

import gzip
import hashlib
import io
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import worldstep
from worldstep import InputError, WorldstepError
from worldstep.data.datasets import download as fetching
from worldstep.data.datasets.archives import OFFERS, Remote
from worldstep.data.datasets.registry import DATASETS

TRAIN = b"a\t1:0 2:1\tswap\t1:1 2:0\n"


def sha(contents):
    return hashlib.sha256(contents).hexdigest()


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        for name, contents in members.items():
            file.writestr(name, contents)
    return archive.getvalue()


@pytest.fixture
def host(tmp_path, monkeypatch):
    """`answers` has, for each path, what successive requests get: a status, or bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answers = server.answers.get(self.path[1:], [404])
            answer = answers[min(server.asked[self.path[1:]], len(answers) - 1)]
            server.asked[self.path[1:]] += 1
            if isinstance(answer, int):
                return self.send_error(answer)
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer) + 9 * answer.endswith(b"...")))
            self.end_headers()
            return self.wfile.write(answer)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.asked = {}, Counter()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    offers = (
        (Remote("all.zip", f"{server.url}/all.zip", None, {"tangrams-train.tsv": sha(TRAIN)}),),
        (Remote("copy/train.tsv", f"{server.url}/copy/train.tsv", sha(TRAIN)),),
    )
    monkeypatch.setitem(DATASETS, "tangrams", replace(DATASETS["tangrams"], offers=offers))
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    monkeypatch.setenv("WORLDSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_it_retries_unpacks_only_what_it_wants_and_then_uses_the_cache(host, tmp_path):
    archive = zipped(
        {"../../rlong/tangrams-train.tsv": TRAIN, "../escape.txt": b"", "/root.txt": b""}
    )
    host.answers["all.zip"] = [503, b"cut short...", archive]
    folder = worldstep.download("tangrams")
    assert contents(folder) == {"tangrams-train.tsv": TRAIN}
    assert worldstep.download("tangrams") == folder
    assert contents(worldstep.download("tangrams", tmp_path / "mine")) == contents(folder)
    assert host.asked == {"all.zip": 3}
    assert sorted(p.name for p in tmp_path.rglob("*.t*")) == ["tangrams-train.tsv"] * 2


@pytest.mark.parametrize(
    "archive", [404, b"<html>Log in</html>", zipped({"tangrams-train.tsv": b"other"}), zipped({})]
)
def test_a_bad_archive_falls_back_to_the_second_source(host, archive):
    host.answers = {"all.zip": [archive], "copy/train.tsv": [b"damaged", TRAIN]}
    assert contents(worldstep.download("tangrams")) == {"train.tsv": TRAIN}
    asked = host.asked.copy()
    worldstep.download("tangrams")
    assert host.asked == asked


def test_a_failure_says_what_to_fetch_by_hand_and_that_works(host, tmp_path):
    host.answers["copy/train.tsv"] = [b"damaged"]
    with pytest.raises(WorldstepError, match=r"answered 404.*published checksum") as caught:
        worldstep.download("tangrams")
    place = tmp_path / "cache/downloads/all.zip"
    assert f"Fetch {host.url}/all.zip by hand, save it as {place}," in str(caught.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    place.write_bytes(zipped({"rlong/tangrams-train.tsv": TRAIN}))
    host.asked.clear()
    assert contents(worldstep.download("tangrams")) == {"tangrams-train.tsv": TRAIN}
    assert not host.asked


def test_a_users_own_file_is_never_replaced(host, tmp_path):
    host.answers["m/all.zip"] = [zipped({"tangrams-train.tsv": TRAIN})]
    (tmp_path / "tangrams-train.tsv").write_bytes(TRAIN.upper())
    with pytest.raises(InputError, match="not the published file"):
        worldstep.download("tangrams", tmp_path, mirror=f"{host.url}/m/")
    assert (tmp_path / "tangrams-train.tsv").read_bytes() == TRAIN.upper()


def test_an_archive_that_unpacks_too_large_is_refused(host, monkeypatch):
    host.answers["all.zip"] = [zipped({"tangrams-train.tsv": TRAIN})]
    monkeypatch.setattr(fetching, "MAX_UNPACKED_BYTES", 5)
    with pytest.raises(WorldstepError, match="too large"):
        worldstep.download("tangrams")


@pytest.mark.parametrize("world", ["alchemy", "scene", "tangrams"])
def test_the_checksums_are_those_of_the_real_files(shared, world):
    (archive,), (_, dev, _) = OFFERS[world]
    for name in (f"{world}-train.tsv", f"{world}-dev.tsv"):
        assert archive.members[name] == sha((shared / "scone/rlong" / name).read_bytes())
    assert dev.sha256 == sha((shared / "scone/json" / dev.name).read_bytes())


def test_the_conversations_are_unpacked_into_folders_that_read(host, monkeypatch):
    turn = b'[{"dialogue": [{"transcript": "Thai", "belief_state": []}]}]'
    table = b"# Dialogue ID\tTurn Index\tUser Utterance\tfood\t\nc\t0\tThai\tthai\n"
    members = {f"mwz2.1/{name}.tsv": table for name in ("train", "dev", "test", "ontology")}
    for name, served in (("woz", turn), ("multiwoz", zipped(members))):
        offer = tuple(remote._replace(sha256=sha(served)) for remote in OFFERS[name][0])
        host.answers |= {remote.name: [served] for remote in offer}
        monkeypatch.setitem(DATASETS, name, replace(DATASETS[name], offers=(offer,)))
        found = worldstep.inspect(fetching.download(name, mirror=host.url))
        assert list(found["worlds"]["form"]["splits"]) == ["train", "dev", "test"]


def test_the_checksums_of_woz_are_those_of_the_real_files(shared):
    for remote in OFFERS["woz"][0][:2]:
        copy = (shared / "dialogues/woz" / f"{remote.name}.gz").read_bytes()
        assert sha(gzip.decompress(copy)) == remote.sha256
