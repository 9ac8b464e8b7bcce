-- This format also has compactions among the messages, and todo lists among the events.
ALTER TABLE sessions ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;
