DELETE FROM events WHERE NOT json_valid(body);
DELETE FROM preambles WHERE NOT json_valid(body);
DELETE FROM messages WHERE NOT json_valid(body);
-- A transcript is valid only up to its first gap.
DELETE FROM messages WHERE rowid IN (
    SELECT rowid FROM (
        SELECT rowid, position, row_number() OVER (PARTITION BY session ORDER BY position) - 1 AS expected FROM messages
    ) WHERE position != expected
);
