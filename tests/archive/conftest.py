from pathlib import Path

import pytest
from episodes import EPISODES, episode

from voxfuse import Recognizer
from voxfuse.workflows.archive import analysis


@pytest.fixture
def show(tmp_path):
    folder = tmp_path / "my show"
    folder.mkdir()
    for name, turns in EPISODES.items():
        (folder / name).write_bytes(episode(*turns))
    return folder


@pytest.fixture
def notices():
    """Those that ``voices`` gives."""
    return []


@pytest.fixture
def voices(home, show, notices):
    """The show, added by a user who knows that two speak in each episode. Nobody is enrolled.

    Allison is voice-1, June voice-2 and Carlo voice-3.
    """
    with Recognizer(home, segmenter="none", notify=notices.append) as recognizer:
        recognizer.archive.add(show, speakers=2)
        yield recognizer


@pytest.fixture
def archive(voices):
    return voices.archive


@pytest.fixture
def listened(monkeypatch):
    """The names of the files that are diarized from now on."""
    names, diarize = [], analysis.diarize

    def noting(system, recording, segmenter, **options):
        names.append(Path(recording.name).name)
        return diarize(system, recording, segmenter, **options)

    monkeypatch.setattr(analysis, "diarize", noting)
    return names
