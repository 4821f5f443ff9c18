"""How well the archive knows a recording again by its sound."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from common import DATA, table

from voxfuse.audio import RATE, Audio, Recording
from voxfuse.audio.encode import encoded, wav_bytes
from voxfuse.audio.sound import SLACK_SECONDS, Sound
from voxfuse.corpus import read_corpus
from voxfuse.frontend import read

EDITS = {
    "20 dB softer": lambda audio: wav_bytes(Audio(audio.samples / 10, audio.rate)),
    "MP3, 32 kbit/s": lambda audio: encoded(audio, "mp3", "libmp3lame", bit_rate=32_000),
    "AAC, 32 kbit/s": lambda audio: encoded(audio, "adts", "aac", bit_rate=32_000),
    "Opus, 12 kbit/s": lambda audio: encoded(audio, "ogg", "libopus", bit_rate=12_000),
    "G.711": lambda audio: encoded(audio.resampled(8000), "wav", "pcm_mulaw"),
}


def is_known_again(first, second):
    return abs(first.seconds - second.seconds) <= SLACK_SECONDS and second.matches(first.envelope(), first.seconds)


def sounds():
    """Edited copies of each recording, and all pairs of different recordings of one speaker, or of conversations."""
    talks = [path for path in sorted(DATA.glob("conversations/*/*")) if path.suffix in (".flac", ".opus")]
    sets, rows = {"conversations": [talks]}, []
    for corpus in ("readers", "calls", "words"):
        by_speaker = defaultdict(list)
        for entry in read_corpus(DATA / "corpora" / corpus / "manifest.csv"):
            by_speaker[entry.speaker].append(entry.path)
        sets[corpus] = list(by_speaker.values())
    for name, groups in sets.items():
        known = [{path: Sound.of(Recording(path)) for path in group} for group in groups]
        pairs = [is_known_again(*pair) for group in known for pair in combinations(group.values(), 2)]
        everything = [pair for group in known for pair in group.items()]
        copies = [
            is_known_again(sound, Sound.of(Recording(edit(read(path).resampled(RATE)))))
            for path, sound in everything[:: 1 + len(everything) // 100]
            for edit in EDITS.values()
        ]
        seconds = np.median([sound.seconds for _, sound in everything])
        rows.append([name, f"{seconds:.0f}", f"{sum(copies)} of {len(copies)}", f"{sum(pairs)} of {len(pairs)}"])
    table(["", "Median seconds", "Edited copies known again", "Different recordings taken for one"], rows)


if __name__ == "__main__":
    sounds()
