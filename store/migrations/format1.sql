-- The log is every table named log_*. Rows are only ever added to it.

CREATE TABLE log_streams (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    owner TEXT NOT NULL,
    UNIQUE (name, owner)
) STRICT;

-- Attribute names, stored once so that an entry need only hold values.
CREATE TABLE log_layouts (
    id INTEGER PRIMARY KEY,
    names TEXT NOT NULL UNIQUE
) STRICT;

-- An entry counts only once its draft is in log_batches.
CREATE TABLE log_entries (
    id INTEGER PRIMARY KEY, -- (draft << 32) + place in the draft
    stream INTEGER NOT NULL,
    key ANY NOT NULL,
    layout INTEGER NOT NULL,
    operation INTEGER NOT NULL, -- 0 insert, 1 update, 2 delete
    version INTEGER,
    sequence INTEGER,
    occurred_at TEXT,
    fields TEXT NOT NULL -- a JSON array, in the layout's order
) STRICT;
CREATE INDEX log_entries_by_key ON log_entries (stream, key);

-- One row publishes a draft, and gives its entries their positions.
CREATE TABLE log_batches (
    id INTEGER PRIMARY KEY,
    draft INTEGER NOT NULL UNIQUE,
    source TEXT NOT NULL,
    recorded_at TEXT NOT NULL,
    first_position INTEGER NOT NULL,
    last_position INTEGER NOT NULL, -- first_position - 1 in a batch with no entries
    cursor TEXT -- where the source stands after this batch, as JSON
) STRICT;
CREATE INDEX log_batches_by_position ON log_batches (last_position);
CREATE INDEX log_batches_by_source ON log_batches (source);

CREATE TABLE log_declarations (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    key TEXT NOT NULL, -- a JSON array of column names
    columns TEXT NOT NULL, -- a JSON object, from name to type
    UNIQUE (stream, batch)
) STRICT;

-- The numbers 1, 2, 3 and so on. A position is computed, and this lets SQLite seek by it.
CREATE TABLE log_positions (position INTEGER PRIMARY KEY) STRICT;

-- The joins are stated in both directions, so that a query can start from a position or a key.
CREATE VIEW events AS
SELECT
    p.position,
    b.id AS batch,
    b.source,
    b.recorded_at,
    s.name AS stream,
    e.key,
    CASE e.operation WHEN 0 THEN 'insert' WHEN 1 THEN 'update' ELSE 'delete' END AS operation,
    (
        SELECT json_group_object(name.value, e.fields -> name.key)
        FROM log_layouts AS l, json_each(l.names) AS name
        WHERE l.id = e.layout
    ) AS data,
    e.version,
    e.sequence,
    e.occurred_at
FROM log_positions AS p, log_batches AS b, log_entries AS e, log_streams AS s
WHERE s.id = e.stream
    AND p.position <= (SELECT max(last_position) FROM log_batches)
    AND b.id = (
        SELECT id FROM log_batches WHERE last_position >= p.position
        ORDER BY last_position, id LIMIT 1
    )
    AND e.id = (b.draft << 32) + p.position - b.first_position
    AND b.draft = e.id >> 32
    AND p.position = b.first_position + (e.id & 0xffffffff);

-- Tables named spejl_* are working state, outside the log.

CREATE TABLE spejl_drafts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL
) STRICT;

CREATE TABLE spejl_health (
    name TEXT PRIMARY KEY,
    attempted_at TEXT NOT NULL,
    succeeded_at TEXT,
    error TEXT,
    count INTEGER -- of a supplier's workers
) STRICT;

CREATE TABLE spejl_pages (
    key TEXT PRIMARY KEY,
    stored_at TEXT NOT NULL,
    metadata TEXT NOT NULL,
    content BLOB NOT NULL
) STRICT;

-- The bytes of dropped documents sit beside the log, so that they can be erased.

CREATE TABLE document_contents (
    id TEXT PRIMARY KEY, -- documents.id, which is a hash
    content BLOB NOT NULL
) STRICT;

PRAGMA application_id = 1936747116; -- 'spjl'
PRAGMA user_version = 1;
