-- By these a session's workspace is known after a move: its folder, and the first entry in its reflog.
ALTER TABLE sessions ADD COLUMN folder_mark TEXT;
ALTER TABLE sessions ADD COLUMN history_mark TEXT;
CREATE INDEX sessions_by_folder ON sessions (folder_mark, workspace);
CREATE INDEX sessions_by_history ON sessions (history_mark, workspace);

-- It is being copied or removed, which takes many transactions. Nobody sees it, and after a crash it is removed.
ALTER TABLE sessions ADD COLUMN partial INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_partial ON sessions (id) WHERE partial;
