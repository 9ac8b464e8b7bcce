-- What the user wrote during a turn, until it is among the messages.
CREATE TABLE unread (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text    TEXT NOT NULL
);
