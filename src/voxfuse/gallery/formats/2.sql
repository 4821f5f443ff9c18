-- Released as 0.2.0. Never change it.
-- Format 1's caches are listed in no row of "caches", so the scrub that this asks for deletes them.
CREATE TABLE history (commit_number INTEGER PRIMARY KEY, stamp INTEGER NOT NULL);
INSERT INTO history VALUES (1, random());
ALTER TABLE speakers ADD sort_key TEXT NOT NULL DEFAULT '';
ALTER TABLE speakers ADD search_key TEXT NOT NULL DEFAULT '';
UPDATE speakers SET sort_key = sort_key_of(name), search_key = search_key_of(name);
CREATE INDEX speakers_in_order ON speakers (sort_key, name, search_key);
ALTER TABLE recordings ADD level REAL;
ALTER TABLE recordings ADD checksum TEXT;
CREATE TABLE caches (fingerprint TEXT PRIMARY KEY, used_on TEXT NOT NULL);
ALTER TABLE sketches RENAME TO embeddings;
UPDATE clock SET needs_scrub = 1 WHERE revision > 0;

CREATE TABLE archive_state (named_revision INTEGER NOT NULL, named_rate REAL);
INSERT INTO archive_state VALUES (0, NULL);
CREATE TABLE archive_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    path BLOB UNIQUE,
    kept_as TEXT,
    format TEXT,
    bytes INTEGER NOT NULL,
    stamp TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    sound_hash TEXT NOT NULL,
    seconds REAL NOT NULL,
    added TEXT NOT NULL,
    notices TEXT NOT NULL
);
CREATE INDEX archive_files_by_bytes ON archive_files (bytes);
CREATE TABLE archive_transcripts (
    file INTEGER PRIMARY KEY REFERENCES archive_files ON DELETE CASCADE,
    hash TEXT NOT NULL,
    lines BLOB NOT NULL
);
CREATE TABLE archive_voices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,
    confirmed INTEGER NOT NULL DEFAULT 0,
    llr REAL,
    needs_naming INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX archive_voices_by_name ON archive_voices (name) WHERE name IS NOT NULL;
CREATE TABLE archive_aliases (
    alias INTEGER PRIMARY KEY,
    voice INTEGER NOT NULL REFERENCES archive_voices ON DELETE CASCADE
);
CREATE INDEX archive_aliases_by_voice ON archive_aliases (voice);
CREATE TABLE archive_appearances (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL REFERENCES archive_files ON DELETE CASCADE,
    voice INTEGER REFERENCES archive_voices ON DELETE SET NULL,
    channel INTEGER NOT NULL,
    talk_seconds REAL NOT NULL,
    clear_seconds REAL NOT NULL
);
CREATE INDEX archive_appearances_by_file ON archive_appearances (file);
CREATE INDEX archive_appearances_by_voice ON archive_appearances (voice);
CREATE TABLE archive_turns (
    appearance INTEGER PRIMARY KEY REFERENCES archive_appearances ON DELETE CASCADE,
    turns BLOB NOT NULL,
    clear_spans BLOB NOT NULL,
    said BLOB
);
CREATE TABLE archive_voiceprints (
    appearance INTEGER NOT NULL REFERENCES archive_appearances ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    arrays BLOB,
    PRIMARY KEY (appearance, fingerprint)
);
CREATE TABLE archive_embeddings (
    voice INTEGER PRIMARY KEY REFERENCES archive_voices ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    vector BLOB NOT NULL
);
CREATE TABLE archive_pairs (
    voice INTEGER NOT NULL REFERENCES archive_voices ON DELETE CASCADE,
    other INTEGER NOT NULL REFERENCES archive_voices ON DELETE CASCADE,
    apart INTEGER NOT NULL,
    llr REAL,
    PRIMARY KEY (voice, other)
) WITHOUT ROWID;
CREATE INDEX archive_pairs_by_other ON archive_pairs (other);
CREATE TABLE archive_wrong_names (
    voice INTEGER NOT NULL REFERENCES archive_voices ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (voice, name)
) WITHOUT ROWID;
CREATE TABLE archive_excerpts (
    recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
    file INTEGER NOT NULL REFERENCES archive_files ON DELETE CASCADE,
    appearance INTEGER REFERENCES archive_appearances ON DELETE SET NULL
);
