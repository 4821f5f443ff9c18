-- Released as 0.1.0. Never change it.
CREATE TABLE clock (revision INTEGER NOT NULL, epoch INTEGER NOT NULL, needs_scrub INTEGER NOT NULL);
INSERT INTO clock VALUES (0, 0, 0);
CREATE TABLE settings (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE adapted_on (mark TEXT PRIMARY KEY);
CREATE TABLE speakers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL
);
CREATE INDEX speakers_by_revision ON speakers (revision);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,
    hash TEXT NOT NULL,
    phrase TEXT NOT NULL,
    session TEXT,
    source TEXT NOT NULL,
    enrolled TEXT NOT NULL,
    seconds REAL NOT NULL,
    speech_seconds REAL NOT NULL,
    UNIQUE (speaker, hash, phrase)
);
CREATE INDEX recordings_by_phrase ON recordings (phrase, speaker) WHERE phrase != '';
CREATE TABLE audio (
    recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
    rate INTEGER NOT NULL,
    encoding TEXT NOT NULL,
    samples BLOB NOT NULL
);
CREATE TABLE observations (
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    arrays BLOB NOT NULL,
    PRIMARY KEY (recording, fingerprint)
);
CREATE TABLE templates (
    speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    phrase TEXT NOT NULL,
    arrays BLOB NOT NULL,
    PRIMARY KEY (speaker, fingerprint, phrase)
);
CREATE TABLE sketches (
    speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (speaker, fingerprint)
);
