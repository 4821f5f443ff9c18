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
def told():
    """The number of speakers that ``add`` is given."""
    return 2


@pytest.fixture
def voices(home, show, notices, told):
    """Allison is voice-1, June voice-2 and Carlo voice-3. Nobody is enrolled."""
    with Recognizer(home, segmenter="none", notify=notices.append) as recognizer:
        recognizer.archive.add(show, speakers=told)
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
