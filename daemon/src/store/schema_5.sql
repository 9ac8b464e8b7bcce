-- Where the session's commands run, as `--sandbox` named it. NULL leaves that to each task.
ALTER TABLE sessions ADD COLUMN engine TEXT;
