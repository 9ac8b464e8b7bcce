CREATE TABLE sessions (
    id            TEXT PRIMARY KEY,
    workspace     TEXT NOT NULL,
    title         TEXT NOT NULL,
    model         TEXT NOT NULL,
    running       INTEGER NOT NULL,
    -- How the latest turn ended.
    ending        TEXT,
    scratch       INTEGER NOT NULL,
    created       TEXT NOT NULL,
    updated       TEXT NOT NULL,
    -- The sequence number of the latest turn's first event.
    turn_start    INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost          REAL
);
CREATE INDEX sessions_by_time ON sessions (updated);
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);
CREATE INDEX sessions_running ON sessions (id) WHERE running;

-- The system prompt and tools, frozen when a session starts.
CREATE TABLE preambles (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- What models were sent and what they replied.
CREATE TABLE messages (
    session  TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (session, position)
);

-- What people were shown.
CREATE TABLE events (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    time    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, seq)
);

CREATE TABLE dispatches (
    id      TEXT PRIMARY KEY,
    session TEXT REFERENCES sessions ON DELETE CASCADE,
    call    TEXT,
    state   TEXT NOT NULL CHECK (state IN ('requested', 'waiting', 'running', 'captured', 'finished')),
    request TEXT NOT NULL,
    outcome TEXT
);
CREATE INDEX dispatches_by_call ON dispatches (session, call);
CREATE INDEX dispatches_open ON dispatches (session) WHERE state != 'finished';

CREATE TABLE grants (
    id          TEXT PRIMARY KEY,
    workspace   TEXT NOT NULL,
    scope       TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    expiry      TEXT NOT NULL,
    created     TEXT NOT NULL,
    UNIQUE (workspace, scope, expiry)
);

-- What a model changed without the user's seeing it. While there is any, no standing yes gives more than the sandbox.
CREATE TABLE unseen_changes (
    workspace TEXT NOT NULL,
    path      TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

-- A session has one open question at most.
CREATE TABLE parked (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- The words of each message, under its rowid.
CREATE VIRTUAL TABLE said USING fts5 (text, content = '', contentless_delete = 1);
CREATE TRIGGER unindex AFTER DELETE ON messages BEGIN
    DELETE FROM said WHERE rowid = old.rowid;
END;
