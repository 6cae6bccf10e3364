"""`hf:` names, through the Hub's real client and a small server that stands in for the Hub."""

import hashlib
import http.server
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

import hub_models
import layerline
from support import core

pytestmark = pytest.mark.slow

COMMIT = "0123456789abcdef" * 2 + "01234567"
FULL_DISK = """
import errno, huggingface_hub.file_download as client
def write_a_little(url, file, **options):
    file.write(b"half")
    raise OSError(errno.ENOSPC, "No space left on device")
client.http_get = write_a_little
from layerline.cli.main import main
main()
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, owner, name, _, revision, file = [*self.path.split("/"), "", "", ""][:6]
        path = self.server.folder / file
        self.server.requests.append((self.command, file))
        if name == "gated" and self.headers.get("Authorization") != "Bearer secret":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if owner == "mirror" and (name != "model" or not path.is_file()):
            return self.answer(404, {})
        if owner not in ("lab", "mirror"):
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", "v1", COMMIT):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not path.is_file():
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        data = path.read_bytes()
        return self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(data).hexdigest()}, data)

    do_GET = do_HEAD

    def answer(self, status, headers, data=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data if self.command == "GET" else b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.requests = tmp_path / "served", []
    hub_models.wav2vec2(server.folder)
    for name in "pytorch_model.bin", "tf_model.h5", "README.md":
        (server.folder / name).write_text("not needed")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def test_only_what_is_needed_is_fetched_and_only_once(hub):
    core("import", "hf:lab/small@v1", "-o", "first")
    fetched = {file for method, file in hub.requests if method == "GET"}
    assert "model.safetensors" in fetched and not fetched & {"pytorch_model.bin", "tf_model.h5", "README.md"}
    hub.requests.clear()
    core("import", "hf:lab/small@v1", "-o", "second")
    assert [request for request in hub.requests if request[1]] == [("HEAD", "config.json")]
    hub.requests.clear()
    core("import", "hf:lab/small@v1", "-o", "third", env={"HF_HUB_OFFLINE": "1"})
    core("import", "served", "-o", "fourth")
    assert "No such file" in core("import", "lab/small", "-o", "fifth", status=1).stderr
    assert hub.requests == [] and layerline.load("third").tokens == hub_models.LETTERS


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("nobody/small", {}, "the Hub has no model of this name"),
        ("lab/gated", {}, "the model is gated"),
        ("lab/small@v9", {}, "has no revision v9"),
        ("a/b/c", {}, "write hf:OWNER/NAME"),
        ("lab/small", {"HF_HUB_OFFLINE": "1"}, "HF_HUB_OFFLINE forbids"),
    ],
)
def test_failures_are_plain(hub, tmp_path, name, env, message):
    stderr = core("import", f"hf:{name}", "-o", "out", env=env, status=1).stderr
    assert f"hf:{name}: error: " in stderr and message in stderr and not (tmp_path / "out").exists()


def test_the_token_opens_a_gated_model(hub):
    assert "parameters" in core("import", "hf:lab/gated", "-o", "out", env={"HF_TOKEN": "secret"}).stdout


def test_without_a_network_the_cache_serves(hub):
    core("import", "hf:lab/small", "-o", "first")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        core("import", "hf:lab/small", "-o", "second", env=env)
        assert "the Hub cannot be reached" in core("import", "hf:lab/other", "-o", "third", env=env, status=1).stderr


def test_a_full_disk_leaves_nothing(hub, tmp_path):
    command = [sys.executable, "-c", FULL_DISK, "import", "hf:lab/small", "-o", "out"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "the disk is full" in result.stderr and "HF_HOME" in result.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == b"half"]


def test_a_mirror_that_answers_a_plain_404_for_missing_files(hub):
    core("import", "hf:mirror/model", "-o", "model")
    assert ("GET", "model.safetensors") in hub.requests
    assert "no model of this name" in core("import", "hf:mirror/other", "-o", "other", status=1).stderr


def test_another_fetched_file_compiles_nothing(hub, tmp_path):
    pytest.importorskip("onnxruntime")
    soundfile.write("a.wav", np.sin(np.arange(8000) / 5), 16000)
    env = {"LAYERLINE_CACHE": str(tmp_path / "compiled"), "LAYERLINE_CACHE_GB": "1"}
    first = core("transcribe", "hf:lab/small", "a.wav", "--segmenter=none", env=env).stdout
    (snapshot,) = (tmp_path / "cache").glob(f"**/snapshots/{COMMIT}")
    (snapshot / "README.md").write_text("fetched by another program")
    assert core("transcribe", "hf:lab/small", "a.wav", "--segmenter=none", env=env).stdout == first
    assert "1 compiled model" in core("cache", env=env).stdout
