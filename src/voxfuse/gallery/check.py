"""Look for damage in a gallery."""

from collections.abc import Iterator

from voxfuse.errors import GalleryError
from voxfuse.gallery.packing import is_whole
from voxfuse.gallery.store import Gallery

_BARE = """SELECT coalesce(name, 'voice-' || label) FROM people AS own WHERE id = root
    AND NOT EXISTS (SELECT 1 FROM people JOIN samples ON person = people.id WHERE root = own.id)"""


def problems(gallery: Gallery) -> list[str]:
    """A sentence for each thing that is wrong with the file's structure, any audio that it keeps, or the caches."""
    database = gallery.database
    found = [line for line in database.column("PRAGMA integrity_check") if line != "ok"]
    found += [f"A row of {table} has lost its owner." for table in database.column("PRAGMA foreign_key_check")]
    found += _changed_recordings(gallery)
    found += [f"The upload of archived recording {own} does not match its hash." for own in gallery.uploads.changed()]
    found += [f"{name!r} has no recordings." for name in database.column(_BARE)]
    broken = sum(
        not is_whole(stored)
        for table in ("observations", "templates")
        for row in database.column(f"SELECT rowid FROM {table}")
        for stored in database.column(f"SELECT arrays FROM {table} WHERE rowid = ?", row)
    )
    if broken:
        found.append(f"{broken} cached templates, observations or voiceprints fail their checksums.")
    return found


def _changed_recordings(gallery: Gallery) -> Iterator[str]:
    query = """SELECT samples.id, top.name FROM samples JOIN people ON people.id = person
        JOIN people AS top ON top.id = people.root WHERE kind = 'enrolled' ORDER BY 1"""
    for sample, name in gallery.database.rows(query):
        try:
            stored = gallery.enrolments.audio(sample)
            is_sound = stored is None or stored.is_as_enrolled()
        except GalleryError as error:
            if error.code != "gallery_damaged":
                raise
            is_sound = False
        if not is_sound:
            yield f"Recording {sample} of {name!r} does not match its hash."
