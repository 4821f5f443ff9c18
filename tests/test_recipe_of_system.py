"""The recipe of the shipped system, from nothing, on a few speakers of each corpus."""

import csv
from collections import defaultdict

import pytest
import shipped_system
from shipped_system import Recipe
from stages import cached, digest_of
from support import clip

from voxfuse import Recognizer
from voxfuse.jobs import Job
from voxfuse.parallel import Local
from voxfuse.pipeline import pack_system


def copy_part(shared, data, corpus, speakers, recordings, kind=lambda row: ""):
    """Link so many speakers of each kind, those with several occasions first, and recordings of two occasions."""
    with (shared / "corpora" / corpus / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if kind(row) is not None]
    grouped = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for row in rows:
        grouped[kind(row)][row["speaker"]][row.get("session") or row.get("phrase")].append(row)
    people = [
        own for found in grouped.values() for own in sorted(found.values(), key=lambda own: len(own) < 2)[:speakers]
    ]
    kept = [row for own in people for occasion in list(own.values())[:2] for row in occasion[:recordings]]
    for row in kept:
        (path := data / "corpora" / corpus / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(shared / "corpora" / corpus / row["path"])
    with (data / "corpora" / corpus / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(kept[0]))
        writer.writeheader()
        writer.writerows(kept)


@pytest.fixture
def data(shared, tmp_path):
    copy_part(shared, data := tmp_path / "data", "background", 4, 2, lambda row: row["speaker"].split("-")[0])
    copy_part(shared, data, "volunteers", 4, 1, lambda row: row["language"] if row["language"] == "fi" else None)
    for corpus, recordings in {"commands": 4, "readers": 1, "calls": 1, "words": 5}.items():
        copy_part(shared, data, corpus, 4, recordings)
    (data / "models").symlink_to(shared / "models")
    return data


def test_it_makes_a_system_and_reuses_a_stage_only_while_its_inputs_stay(data, tmp_path, monkeypatch):
    def made():
        return pack_system(Recipe(data, tmp_path / "cache", Job(Local(1))).system())

    (tmp_path / "system").write_bytes(made())
    with Recognizer(system=tmp_path / "system") as voices:
        for name in ("en", "fr", "it"):
            voices.enroll(name, [clip(f"{name}-{n}") for n in (1, 2, 3)])
        assert [voices.identify(clip(f"{name}-5")).candidates[0].speaker for name in ("fr", "it")] == ["fr", "it"]

    monkeypatch.setattr(shipped_system, "fit_experts", lambda *_: 1 / 0)
    assert made() == (tmp_path / "system").read_bytes()
    first, second, *_ = sorted((data / "corpora/commands").glob("*/*.opus"))
    first.unlink()
    first.symlink_to(second)
    with pytest.raises(ZeroDivisionError):
        made()


def test_a_stage_follows_the_content_of_its_files(tmp_path):
    (file := tmp_path / "code" / "detector.py").parent.mkdir()
    results = []
    for content in ("old", "old", "new"):
        file.write_text(content)
        results.append(cached(tmp_path / "cache", "stage", digest_of([file.parent]), lambda: len(results)))
    assert results == [0, 0, 2]
