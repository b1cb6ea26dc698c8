PRAGMA user_version = 2;

CREATE TABLE rides (
    session INTEGER NOT NULL REFERENCES sessions,
    scheme TEXT NOT NULL,
    model TEXT NOT NULL,
    passed INTEGER,
    efforts INTEGER NOT NULL,
    hits INTEGER NOT NULL,
    unwanted INTEGER NOT NULL,
    watched_s REAL NOT NULL,
    delay_s REAL,
    chance REAL,
    course TEXT,
    driving_s REAL NOT NULL,
    metres REAL,
    moves INTEGER NOT NULL,
    off_course INTEGER,
    stops INTEGER NOT NULL,
    collisions INTEGER NOT NULL,
    PRIMARY KEY (session, scheme)
) STRICT, WITHOUT ROWID;
