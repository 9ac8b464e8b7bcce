-- This format also has compactions among the messages, and todo lists among the events.
ALTER TABLE sessions ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;

-- What people typed, for a conversation's history.
CREATE INDEX prompts ON messages (session) WHERE body GLOB '{"user"*';

-- The daemon fills it again, with piped input and with words that format 1 missed.
INSERT INTO said (said) VALUES ('delete-all');
