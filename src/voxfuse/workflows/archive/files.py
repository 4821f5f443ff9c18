"""Find the files to add, and note where each archived recording has turned up."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from voxfuse.audio import Audio, AudioInput, Clip
from voxfuse.audio.access import portable
from voxfuse.audio.source import as_clip, as_many, name_of
from voxfuse.corpus.scan import audio_files
from voxfuse.errors import Notice, UsageError, VoxfuseError
from voxfuse.gallery import Gallery, StoredRecording
from voxfuse.gallery.locations import Location, as_stored, hash_of_file, settled, stamp_of
from voxfuse.gallery.sources import hash_of
from voxfuse.transcripts import Neighbours
from voxfuse.workflows.archive.results import Status

_LONGEST_NAME = 255


@dataclass(frozen=True, eq=False)
class File:
    """A file to add. One whose ``location`` has no path is an upload, which the archive keeps."""

    clip: Clip
    location: Location

    def has_changed(self) -> bool:
        """Whether its path has come to hold other bytes since they were hashed."""
        path = self.location.path
        return path is not None and not self.location.is_untouched() and hash_of_file(path) != self.location.hash


def clips_of(
    recordings: AudioInput | Iterable[AudioInput], neighbours: Neighbours
) -> tuple[list[Clip], list[tuple[str, VoxfuseError]]]:
    """A clip for each file that is given or lies in a given folder, and the name and fault of what cannot be added.

    A shell's ``*`` also gives the recordings' transcripts, which are passed over here.
    """
    clips, refused = [], []
    for clip in map(as_clip, as_many(recordings)):
        try:
            clips += _clips_in(clip)
        except VoxfuseError as error:
            refused.append((name_of(clip), error))
    paths = [_path_of(clip) for clip in clips]
    transcripts = {beside for path in paths if path for beside in neighbours.of(path)}
    return [clip for clip, path in zip(clips, paths, strict=True) if path not in transcripts], refused


def file_of(gallery: Gallery, clip: Clip) -> File:
    """Say what a file is. One that is untouched since it was archived is not read."""
    name, path = name_of(clip), None
    if isinstance(clip.source, str | os.PathLike):
        source = portable(clip.source, name, [])  # the bytes, if it is a pipe
        path = settled(source) if isinstance(source, Path) else None
        clip = clip if path else replace(clip, source=source, name=name)
    there = gallery.recordings.at(path) if gallery.exists() else None
    if there and there.location.is_untouched():
        return File(clip, there.location)
    stamp = stamp_of(path) if path else ""
    with clip.open() as content:
        size, digest = content.size, hash_of(content)
    base = as_stored(path.name if path else PureWindowsPath(name).name or "upload")[-_LONGEST_NAME:]
    return File(clip, Location(base, path, None, clip.format, size, stamp, digest))


def add_recording(gallery: Gallery, file: File) -> tuple[int, list[str]]:
    """Within a transaction, store a file as a new recording. Returns its id, and a notice if it took another's path."""
    notices: list[str] = []
    if displaced := gallery.recordings.at(file.location.path):
        cause = f"It is not the recording that was at this path, which stays in the archive as number {displaced.id}."
        notices.append(Notice(cause, f"If this one replaces it, remove recording {displaced.id}.", "path_reused"))
    return gallery.recordings.add(_kept(gallery, file)), notices


def meet_again(gallery: Gallery, recording: StoredRecording, file: File) -> tuple[Status, list[str]]:
    """Within a transaction, note where an archived recording has turned up, unless it is also still where it was."""
    old, new = recording.location, file.location
    is_in_place = new.path is not None and new.path == old.path
    if not is_in_place and gallery.recordings.audio(recording):
        cause = f"It is the same recording as {old.name}, number {recording.id}."
        return "already_archived", [Notice(cause, code="duplicate")] if new.path or new.name != old.name else []
    if new != old:
        said_format = new.format or (old.format if new.hash == old.hash else None)
        gallery.recordings.move(recording.id, replace(_kept(gallery, file), format=said_format))
    return "already_archived" if is_in_place else "moved", []


def _kept(gallery: Gallery, file: File) -> Location:
    """Where a file is from now on. An upload is copied."""
    if file.location.path:
        return file.location
    with file.clip.open() as content:
        return replace(file.location, kept_as=gallery.uploads.keep(content, file.location.hash))


def _clips_in(clip: Clip) -> list[Clip]:
    if isinstance(clip.source, Audio | tuple) or not clip.is_whole:
        raise UsageError("The archive takes whole files.", "Save that part, or those samples, as a file.")
    if not (folder := _path_of(clip)) or not folder.is_dir():
        return [clip]
    if not (paths := audio_files(folder, lambda _: None)):  # transcripts and pictures are at home there
        raise UsageError(f"{folder} holds no audio.", "Check the path.")
    return [replace(clip, source=path, name=None) for path in paths]


def _path_of(clip: Clip) -> Path | None:
    return Path(clip.source) if isinstance(clip.source, str | os.PathLike) and clip.source else None
