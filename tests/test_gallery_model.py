"""Random enrolments, removals and renamings, held against a dictionary."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support import opened, store_audio

from voxfuse import Recognizer
from voxfuse.audio import Audio
from voxfuse.errors import NotEnrolledError, UsageError

NAMES = st.sampled_from(["a", "A", "'; DROP TABLE people; --", "../é"])


class GalleryIsADictionary(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.voices, self.model = Recognizer(Path(self.folder.name, "g.db")), {}
        with opened(self.voices.path):
            pass

    def teardown(self):
        self.voices.close()
        self.folder.cleanup()

    @rule(name=NAMES, level=st.sampled_from([0.0, 0.25, 0.3]))
    def add(self, name, level):
        with opened(self.voices.path) as store:
            added = store_audio(store, name, Audio(np.full(9, level), 8000))
        assert (added is None) == (level in self.model.setdefault(name, {}))
        self.model[name].setdefault(level, added)

    @rule(name=NAMES, whole=st.booleans())
    def remove(self, name, whole):
        with nullcontext() if name in self.model else pytest.raises(NotEnrolledError):
            self.voices.speakers.remove(name, recording=None if whole else self.model.get(name, {0: 0}).popitem()[1])
        if whole or not self.model.get(name):
            self.model.pop(name, None)

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if old not in self.model or (new in self.model and new != old):
            with pytest.raises((NotEnrolledError, UsageError)):
                self.voices.speakers.rename(old, new)
        else:
            self.voices.speakers.rename(old, new)
            self.model[new] = self.model.pop(old)

    @rule()
    def reopen(self):
        self.voices.close()

    @invariant()
    def agrees(self):
        speakers = self.voices.speakers
        found = {s.name: {r.id for r in speakers.recordings(s.name)} for s in speakers.list()}
        assert found == {name: set(own.values()) for name, own in self.model.items()}
        assert (speakers.count(), self.voices.gallery.check()) == (len(self.model), [])


GalleryIsADictionary.TestCase.settings = settings(max_examples=20, stateful_step_count=20)
TestGalleryIsADictionary = GalleryIsADictionary.TestCase
