PRAGMA application_id = 0x6D754272;
PRAGMA user_version = 1;

CREATE TABLE person (
    name TEXT NOT NULL
) STRICT;

CREATE TABLE prescriptions (
    number INTEGER PRIMARY KEY,
    day TEXT NOT NULL CHECK (day IS date(day, '+0 days')),
    side TEXT NOT NULL,
    modes TEXT NOT NULL,
    repetitions INTEGER NOT NULL,
    minutes INTEGER NOT NULL,
    days_per_week INTEGER NOT NULL,
    attempt_s INTEGER NOT NULL,
    rest_s INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    number INTEGER PRIMARY KEY,
    day TEXT NOT NULL CHECK (day IS date(day, '+0 days')),
    kind TEXT NOT NULL,
    choice TEXT NOT NULL,
    side TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    seconds REAL NOT NULL DEFAULT 0,
    ending TEXT,
    verdict TEXT,
    control INTEGER NOT NULL DEFAULT 0,
    findings TEXT NOT NULL DEFAULT '',
    pain INTEGER,
    fatigue INTEGER,
    trials INTEGER NOT NULL DEFAULT 0,
    brain INTEGER NOT NULL DEFAULT 0,
    assisted INTEGER NOT NULL DEFAULT 0,
    passive INTEGER NOT NULL DEFAULT 0,
    unfinished INTEGER NOT NULL DEFAULT 0,
    cues INTEGER NOT NULL DEFAULT 0,
    hits INTEGER NOT NULL DEFAULT 0,
    catches INTEGER NOT NULL DEFAULT 0,
    false_hits INTEGER NOT NULL DEFAULT 0,
    rhythm_trials INTEGER NOT NULL DEFAULT 0,
    opposite_db REAL,
    same_db REAL,
    rhythm_catches INTEGER NOT NULL DEFAULT 0,
    chance_db REAL
) STRICT;

CREATE TABLE trials (
    session INTEGER NOT NULL REFERENCES sessions,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    onset_s REAL NOT NULL,
    doubt_ms REAL,
    threshold REAL,
    detected INTEGER,
    delay_s REAL,
    moved_by TEXT,
    direction TEXT,
    moved_s REAL,
    finished INTEGER,
    opposite_db REAL,
    same_db REAL,
    PRIMARY KEY (session, number)
) STRICT, WITHOUT ROWID;
