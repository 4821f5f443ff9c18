"""The archive over HTTP."""

import json

import httpx
import pytest
from episodes import EPISODES, episode, transcript_of
from serving import KEY, served
from support import clip

from voxfuse import Recognizer
from voxfuse.audio import Recording

IDENTIFY_KEY = "a key that may only identify"


@pytest.fixture
def client(home, tmp_path, monkeypatch):
    """The archive points at second.wav, in which Carlo is voice-1 and Allison voice-2."""
    monkeypatch.setenv("VOXFUSE_SEGMENTER", "none")
    (tmp_path / "second.wav").write_bytes(episode(*EPISODES["second.wav"]))
    with Recognizer(home) as voices:
        voices.archive.add(tmp_path / "second.wav")

    def shows_no_path(response):
        assert tmp_path.name.encode() not in response.read()

    with (
        served(home, identify_key=IDENTIFY_KEY) as server,
        httpx.Client(
            base_url=f"{server.url}/v1/archive",
            headers={"Authorization": f"Bearer {KEY}"},
            event_hooks={"response": [shows_no_path]},
            timeout=120,
        ) as client,
    ):
        yield client


def test_upload_name_search_correct_and_erase(client, home):
    audio, words = episode(*EPISODES["first.wav"]), json.dumps(transcript_of("first.wav"))
    files = {"file": ("../first.wav", audio), "transcript": ("first.json", words)}
    added = client.post("/recordings", files=files)
    assert (added.status_code, added.json()["recording"], added.json()["has_transcript"]) == (201, 2, True)
    assert client.post("/recordings", files=files).status_code == 200
    assert [own["file"] for own in client.get("/recordings").json()["recordings"]] == ["second.wav", "first.wav"]

    assert client.patch("/voices/voice-2", json={"name": "Allison/S"}).json()["recordings"] == 2
    assert client.get("/voices?search=allison").json()["total"] == 1
    assert client.get("/recordings/2?format=txt").text == "Allison/S: en-1 en-2\n\nvoice-3: fr-1 fr-2\n"
    assert client.get("/recordings/1").json()["file"] == "second.wav"
    turns = client.get("/voices/Allison%2FS/turns").json()
    assert client.post("/search", content=clip("en-5").read_bytes()).json() == turns
    assert {turn["file"] for turn in turns["turns"]} == {"first.wav", "second.wav"}

    assert client.get("/recordings/2/audio", headers={"Range": "bytes=100-199"}).content == audio[100:200]
    assert Recording(client.get("/recordings/1/audio?start=1&end=3").content).seconds == pytest.approx(2, abs=0.1)
    assert Recording(client.get("/voices/voice-3/sample?seconds=2").content).seconds == pytest.approx(2, abs=0.1)

    assert client.post("/voices/voice-3/merge", json={"voice": "voice-1"}).json()["label"] == "voice-1"
    assert client.post("/recordings/2/detach", json={"voice": "voice-1"}).json()["label"] == "voice-3"
    assert client.post("/voices/voice-3/merge", json={"voice": "voice-1"}).json()["labels"] == ["voice-1", "voice-3"]
    assert client.post("/voices/voice-3/unmerge").json()["labels"] == ["voice-3"]
    foreseen = client.delete("/recordings/2?dry_run=true").json()
    assert ([voice["label"] for voice in foreseen["voices"]], len(foreseen["audio"])) == (["voice-3"], 1)
    assert client.delete("/voices/voice-3").status_code == client.delete("/recordings/2").status_code == 204
    assert not list((home.parent / "gallery.db.uploads").iterdir())
    assert client.get("/recordings/2").json()["code"] == "not_archived"


def test_no_client_names_a_path_and_the_identify_key_sees_nothing(client, tmp_path):
    audio = (tmp_path / "second.wav").read_bytes()
    assert client.get("/recordings/second.wav").status_code == 422
    assert client.post("/recordings", files={"file": (None, "second.wav")}).status_code == 422
    assert client.post("/recordings?filename=second.wav", content=b"second.wav").status_code == 422
    lesser = {"Authorization": f"Bearer {IDENTIFY_KEY}"}
    assert client.get("/voices", headers=lesser).status_code == 403
    timeline = client.base_url.copy_with(path="/v1/timeline")
    assert client.post(timeline, content=audio).json()["speakers"][0]["speaker"] == "voice-1"
    assert "voice-1" not in client.post(timeline, content=audio, headers=lesser).text
    (tmp_path / "second.wav").write_bytes(audio[::-1])
    assert client.get("/recordings/1/audio").json()["code"] == "audio_gone"
