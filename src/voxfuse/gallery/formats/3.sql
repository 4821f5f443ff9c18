-- One table of people and one of samples, for the enrolled and the archive alike. Foreign keys are off meanwhile.

-- What refers to these tables follows them to their new names.
CREATE TABLE IF NOT EXISTS carried_uploads (
    recording INTEGER NOT NULL REFERENCES archive_files ON DELETE CASCADE,
    part BLOB NOT NULL
);
CREATE INDEX carried_uploads_by_recording ON carried_uploads (recording);
ALTER TABLE recordings RENAME TO samples;
ALTER TABLE archive_files RENAME TO recordings;
DROP INDEX archive_files_by_bytes;
ALTER TABLE audio RENAME COLUMN recording TO sample;
ALTER TABLE observations RENAME COLUMN recording TO sample;

-- Speakers and enrolled recordings keep their ids. Those of voices and their turns come after them.
CREATE TEMP TABLE last AS SELECT
    coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'speakers'), 0) AS speaker_id,
    coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'samples'), 0) AS sample_id,
    coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'archive_voices'), 0) AS voice_id;

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,
    label INTEGER,
    sort_key TEXT,
    search_key TEXT,
    merged_into INTEGER REFERENCES people ON DELETE CASCADE,
    root INTEGER NOT NULL,
    guess INTEGER REFERENCES people ON DELETE SET NULL,
    llr REAL,
    enrolled_revision INTEGER,
    archived_revision INTEGER,
    CHECK ((name IS NULL) != (label IS NULL))
);
INSERT INTO sqlite_sequence SELECT 'people', speaker_id + voice_id FROM last;
INSERT INTO people (id, name, sort_key, search_key, root, enrolled_revision)
    SELECT id, name, sort_key, search_key, id, revision FROM speakers;
INSERT INTO people (name, sort_key, search_key, root)
    SELECT DISTINCT name, sort_key_of(name), search_key_of(name), 0 FROM archive_voices
    WHERE confirmed AND name NOT IN (SELECT name FROM speakers);
CREATE UNIQUE INDEX people_by_name ON people (name) WHERE merged_into IS NULL;
CREATE TEMP VIEW named AS SELECT id, name FROM people WHERE merged_into IS NULL;
INSERT INTO people (id, label, merged_into, root, guess, llr)
    SELECT speaker_id + voice.id, voice.id, iif(confirmed, named.id, NULL), 0, iif(confirmed, NULL, named.id), llr
    FROM last, archive_voices AS voice LEFT JOIN named USING (name);
UPDATE people SET root = coalesce(merged_into, id) WHERE root = 0;
INSERT INTO people (id, label, merged_into, root)
    SELECT speaker_id + alias, alias, id, root FROM last, archive_aliases JOIN people ON id = speaker_id + voice;
CREATE UNIQUE INDEX people_by_label ON people (label) WHERE label IS NOT NULL;
CREATE INDEX people_by_root ON people (root);
CREATE INDEX people_by_merge ON people (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX people_by_guess ON people (guess) WHERE guess IS NOT NULL;

ALTER TABLE clock ADD labels INTEGER NOT NULL DEFAULT 0;
ALTER TABLE clock ADD guessed INTEGER NOT NULL DEFAULT 0;
UPDATE people SET archived_revision = (SELECT revision FROM clock) + id
    WHERE id IN (SELECT root FROM people WHERE label IS NOT NULL);
UPDATE clock SET guessed = revision IN (SELECT named_revision FROM archive_state)
    AND NOT EXISTS (SELECT 1 FROM archive_voices WHERE needs_naming);
UPDATE clock SET labels = (SELECT voice_id FROM last),
    revision = coalesce((SELECT max(archived_revision) FROM people), revision);
UPDATE clock SET guessed = guessed * revision;
CREATE INDEX enrolled_by_revision ON people (enrolled_revision) WHERE enrolled_revision IS NOT NULL;
CREATE INDEX archived_by_revision ON people (archived_revision) WHERE archived_revision IS NOT NULL;
CREATE INDEX enrolled_in_order ON people (sort_key, name, search_key) WHERE enrolled_revision IS NOT NULL;

CREATE TABLE pairs (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    other INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    apart INTEGER NOT NULL,
    llr REAL,
    PRIMARY KEY (person, other)
) WITHOUT ROWID;
CREATE INDEX pairs_by_other ON pairs (other);
INSERT INTO pairs SELECT speaker_id + voice, speaker_id + other, apart, llr FROM last, archive_pairs;
INSERT INTO pairs SELECT speaker_id + voice, id, 1, NULL FROM last, archive_wrong_names JOIN named USING (name);
INSERT OR IGNORE INTO pairs SELECT other, person, apart, llr FROM pairs;

CREATE TABLE sources (
    hash TEXT PRIMARY KEY,
    recording INTEGER REFERENCES recordings ON DELETE CASCADE,
    bytes INTEGER NOT NULL,
    seconds REAL,
    digest TEXT,
    envelope BLOB
);
CREATE INDEX sources_by_recording ON sources (recording, seconds);
CREATE INDEX archived_sources_by_bytes ON sources (bytes) WHERE recording IS NOT NULL;
CREATE INDEX archived_sources_by_seconds ON sources (seconds) WHERE recording IS NOT NULL;
INSERT INTO sources SELECT hash, id, bytes, seconds, sound_hash, NULL FROM recordings;
ALTER TABLE recordings DROP COLUMN sound_hash;
CREATE TABLE removals (id INTEGER PRIMARY KEY AUTOINCREMENT, seconds REAL NOT NULL);

CREATE TABLE enrolments (
    sample INTEGER PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    hash TEXT NOT NULL,
    phrase TEXT NOT NULL,
    session TEXT,
    file TEXT NOT NULL,
    enrolled TEXT NOT NULL,
    level REAL,
    checksum TEXT
);
CREATE INDEX enrolments_by_phrase ON enrolments (phrase) WHERE phrase != '';
INSERT INTO enrolments SELECT id, hash, phrase, session, source, enrolled, level, checksum FROM samples;

-- Format 2 noted where a recording was cut from only when a voice was named. One that was enrolled from a timeline
-- has the name of the file, and is exactly as long as the voice's clear speech.
INSERT OR IGNORE INTO archive_excerpts
    SELECT samples.id, file, archive_appearances.id FROM archive_appearances JOIN recordings ON recordings.id = file
    JOIN samples ON file_in(source) = name AND abs(samples.seconds - clear_seconds) < 0.02
    WHERE abs(samples.seconds - recordings.seconds) > 0.02;
CREATE TEMP VIEW decided AS SELECT id AS voice FROM archive_voices WHERE confirmed
    UNION SELECT voice FROM archive_aliases
    UNION SELECT voice FROM archive_pairs WHERE apart
    UNION SELECT voice FROM archive_wrong_names;

CREATE TABLE new_samples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('enrolled', 'archived')),
    person INTEGER REFERENCES people,
    recording INTEGER REFERENCES recordings ON DELETE CASCADE,
    source TEXT REFERENCES sources,
    channel INTEGER NOT NULL,
    seconds REAL NOT NULL,
    speech_seconds REAL NOT NULL,
    spans BLOB,
    clear_spans BLOB,
    decided_spans BLOB
);
INSERT INTO sqlite_sequence SELECT 'new_samples', sample_id FROM last;
INSERT INTO new_samples
    SELECT samples.id, 'enrolled', speaker, archive_excerpts.file, NULL, coalesce(channel, 0), seconds, speech_seconds,
        spans_in_order(clear_spans), NULL, NULL
    FROM samples LEFT JOIN archive_excerpts ON recording = samples.id
    LEFT JOIN archive_appearances ON archive_appearances.id = appearance LEFT JOIN archive_turns USING (appearance);
INSERT INTO new_samples
    SELECT sample_id + id, 'archived', speaker_id + voice, file, NULL, channel, talk_seconds, clear_seconds, turns,
        clear_spans, iif(voice IS NULL OR voice IN decided, turns, NULL)
    FROM last, archive_appearances JOIN archive_turns ON appearance = id;
INSERT INTO observations
    SELECT sample_id + appearance, fingerprint, as_observations(arrays) FROM last, archive_voiceprints;

CREATE TABLE former_labels (
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    label INTEGER NOT NULL,
    channel INTEGER NOT NULL,
    spans BLOB NOT NULL,
    shown_as INTEGER NOT NULL,
    PRIMARY KEY (recording, label, channel)
);

CREATE TABLE said (sample INTEGER PRIMARY KEY REFERENCES samples ON DELETE CASCADE, texts BLOB NOT NULL);
INSERT INTO said SELECT sample_id + appearance, said FROM last, archive_turns WHERE said IS NOT NULL;
ALTER TABLE archive_transcripts RENAME TO transcripts;
ALTER TABLE transcripts RENAME COLUMN file TO recording;
ALTER TABLE transcripts ADD chosen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE transcripts ADD file TEXT;
UPDATE transcripts SET chosen = was_chosen(hash, lines);
CREATE TABLE transcripts_met (
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    hash TEXT NOT NULL,
    is_own INTEGER NOT NULL,
    PRIMARY KEY (recording, hash)
) WITHOUT ROWID;
CREATE INDEX transcripts_met_by_hash ON transcripts_met (hash);
INSERT INTO transcripts_met SELECT recording, hash, 1 FROM transcripts WHERE NOT chosen;

ALTER TABLE templates RENAME TO old_templates;
CREATE TABLE templates (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    phrase TEXT NOT NULL,
    arrays BLOB NOT NULL,
    PRIMARY KEY (person, kind, fingerprint, phrase)
);
INSERT INTO templates SELECT speaker, 'enrolled', fingerprint, phrase, arrays FROM old_templates;
ALTER TABLE embeddings RENAME TO old_embeddings;
CREATE TABLE embeddings (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (person, kind, fingerprint)
);
INSERT INTO embeddings SELECT speaker, 'enrolled', fingerprint, vector FROM old_embeddings;

DROP VIEW named;
DROP VIEW decided;
DROP TABLE last;
DROP TABLE old_templates;
DROP TABLE old_embeddings;
DROP TABLE archive_excerpts;
DROP TABLE archive_wrong_names;
DROP TABLE archive_pairs;
DROP TABLE archive_embeddings;
DROP TABLE archive_voiceprints;
DROP TABLE archive_turns;
DROP TABLE archive_appearances;
DROP TABLE archive_aliases;
DROP TABLE archive_voices;
DROP TABLE archive_state;
DROP TABLE samples;
DROP TABLE speakers;
ALTER TABLE new_samples RENAME TO samples;
CREATE INDEX samples_by_person ON samples (person, kind);
CREATE INDEX samples_by_recording ON samples (recording) WHERE recording IS NOT NULL;
CREATE INDEX samples_by_source ON samples (source) WHERE source IS NOT NULL;
