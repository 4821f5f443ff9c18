import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
from support import clip, heard, pcm, takes_of, wav
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


def upload(name):
    return {"file": (f"{name}.opus", clip(name).read_bytes())}


@pytest.fixture
def client_of(serve):
    with httpx.Client(timeout=60) as client:

        def start(*options):
            client.process = serve(*options)
            client.base_url, client.stream_url = (
                client.process.url,
                f"{client.process.url.replace('http', 'ws')}/v1/stream",
            )
            return client

        yield start


def test_recognition_gives_the_command_lines_json(gallery, client_of, voxfuse):
    client = client_of()
    (expected,) = voxfuse("identify", clip("it-5"), "--top", 2, "--explain", "--json").lines
    assert client.post("/v1/identify?top=2&explain=true", files=upload("it-5")).json() == expected | {
        "file": "it-5.opus"
    }
    assert client.post("/v1/speakers/june/verify", files=upload("it-5")).json()["decision"] == "unknown"
    assert (
        client.post("/v1/compare", files=[*upload("it-5").items(), *upload("it-6").items()]).json()["decision"]
        == "match"
    )
    assert "<v carlo>" in client.post("/v1/timeline?format=vtt", files=upload("it-5")).text
    with connect(client.stream_url) as stream:
        stream.send(pcm(heard("fr-5")).tobytes())
        stream.send("end")
        assert "june" in [json.loads(message)["speaker"] for message in stream]
    metrics = client.get("/metrics").text
    assert ('voxfuse_decisions_total{decision="match"} 2.0' in metrics, "june" in metrics) == (True, False)
    assert (client.get("/healthz").status_code, "//" in client.get("/docs").text.replace("// ", "")) == (200, False)


def test_every_name_works(client_of):
    client = client_of()
    assert client.post("/v1/identify", files=upload("it-5")).status_code == 404
    for name in ("a/recordings/1", "50%2F ?#", "李\nZoë", " ..", "<img src=x onerror=alert(1)>"):
        path = f"/v1/speakers/{quote(name, safe='')}"
        added = client.post(f"{path}/recordings?end=2", files=upload("it-1"))
        assert (added.status_code, added.json()["speaker"]) == (201, name.strip())
        assert client.post(f"{path}/verify", files=upload("it-5")).json()["speaker"] == name.strip()
        assert client.get(f"{path}/recordings/{added.json()['recording']}").content.startswith(b"RIFF")
        assert [client.delete(path).status_code, client.delete(path).status_code] == [204, 404]


def test_paging_renaming_and_removing_a_recording(gallery, client_of):
    client = client_of()
    assert client.patch("/v1/speakers/june", json={"name": "carlo"}).status_code == 422
    assert client.patch("/v1/speakers/june", json={"name": "bea"}).status_code == 204
    assert client.delete("/v1/speakers/bea/recordings/5").status_code == 204
    page = client.get("/v1/speakers?offset=1&limit=1").json()
    assert (page["total"], [(s["name"], s["recordings"]) for s in page["speakers"]]) == (3, [("bea", 3)])


def test_bad_input_gets_its_cause(gallery, client_of):
    client = client_of("--max-megabytes", 1, "--max-seconds", 3)
    endless = (
        part
        for part in [b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[b"0" * 10**5] * 11]
    )
    for status, cause, response in [
        (422, "not audio", client.post("/v1/identify", files={"file": b"<html>"})),
        (422, "file: Field required", client.post("/v1/identify")),
        (422, "top", client.post("/v1/identify?top=0", files=upload("it-5"))),
        (404, "phrase", client.post("/v1/identify?phrase=x", files=upload("it-5"))),
        (413, "3 seconds", client.post("/v1/identify", files=upload("it-5"))),
        (413, "1 MB", client.post("/v1/identify", files={"file": bytes(1_100_000)})),
        (
            413,
            "1 MB",
            client.post("/v1/identify", content=endless, headers={"Content-Type": "multipart/form-data; boundary=x"}),
        ),
    ]:
        assert (response.status_code, cause in response.json()["message"]) == (status, True)


def test_other_sites_are_refused(gallery, client_of):
    client = client_of()
    for headers in (
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("/v1/speakers", headers=headers).status_code == 403
        assert client.delete("/v1/speakers/june", headers=headers).status_code == 403
    with pytest.raises(InvalidStatus):
        connect(client.stream_url, origin="http://other.example")
    assert client.get("/v1/speakers", headers={"Origin": client.process.url}).json()["total"] == 3


def test_keys(gallery, client_of, voxfuse):
    assert "API key" in voxfuse("serve", "--host", "0.0.0.0", status=2).err
    client = client_of("--api-key", "full-key", "--identify-key", "weak-key")
    full, weak = {"Authorization": "Bearer full-key"}, {"X-API-Key": "weak-key"}
    assert [client.get(path).status_code for path in ("/", "/v1/speakers", "/metrics", "/healthz")] == [
        401,
        401,
        401,
        200,
    ]
    assert [client.get("/", auth=("", key)).status_code for key in ("full-key", "full-ke")] == [200, 401]
    with pytest.raises(InvalidStatus):
        connect(client.stream_url)
    take = {"file": wav(takes_of("it-1", 1)[0].samples)}
    assert client.post("/v1/speakers/carlo/recordings?phrase=sesamo", files=take, headers=full).status_code == 201
    for path in ("/v1/identify", "/v1/speakers/carlo/verify"):
        assert client.post(path, files=upload("it-5"), headers=weak).json()["speaker"] == "carlo"
    forbidden = [
        "GET speakers",
        "GET speakers/june/recordings/5",
        "POST speakers/x%2Fverify/recordings",
        "DELETE speakers/june",
        "POST demo",
    ]
    assert {client.request(*line.replace(" ", " /v1/").split(), headers=weak).status_code for line in forbidden} == {
        403
    }
    client.process.terminate()
    assert client.process.stderr.read() == ""


def begun(client):
    """A request that the service has admitted, and whose body it waits for."""
    request = client.build_request("POST", "/v1/identify", files=upload("it-5"))
    connection = socket.create_connection(("127.0.0.1", client.base_url.port))
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    connection.sendall(f"POST /v1/identify HTTP/1.1\r\n{headers}Expect: 100-continue\r\n\r\n".encode())
    assert b" 100 " in connection.recv(100)
    return connection, request.read()


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGTERM")
def test_overload_gets_503_and_sigterm_finishes_the_work_in_hand(gallery, client_of):
    client = client_of("--jobs", 1, "--queue", 1)
    waiting = [begun(client), begun(client)]
    refused = client.post("/v1/identify", files=upload("it-5"))
    assert (refused.status_code, refused.headers["Retry-After"], client.get("/healthz").status_code) == (503, "1", 200)
    client.process.terminate()
    for connection, body in waiting:
        with connection, connection.makefile("rb") as reply:
            connection.sendall(body)
            assert b'"speaker":"carlo"' in reply.read()


def test_enrolling_removing_and_identifying_at_once(gallery, client_of):
    client = client_of()

    def work(n):
        if n % 4:
            return client.post("/v1/identify", files=upload("it-5")).json()["speaker"] == "carlo"
        client.post(f"/v1/speakers/{n}/recordings", files=upload("ru-1")).raise_for_status()
        return client.delete(f"/v1/speakers/{n}").is_success

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(20)))


def test_schemathesis_finds_no_server_error(gallery, serve, tmp_path):
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis; schemathesis()",
        "run",
        f"{serve().url}/openapi.json",
    ]
    options = "--checks not_a_server_error --phases coverage,fuzzing --max-examples 20 --seed 1 --exclude-path /v1/demo"
    done = subprocess.run([*command, *options.split()], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
