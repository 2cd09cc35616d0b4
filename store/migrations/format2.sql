-- Finds a source's cursor without reading the batches that have none.
CREATE INDEX log_batches_with_cursor ON log_batches (source) WHERE cursor IS NOT NULL;

-- The values that most of a layout's rows end with, as a JSON array. An entry may leave them out.
ALTER TABLE log_layouts ADD tail TEXT;

DROP VIEW events;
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
        SELECT json_group_object(name.value, json(coalesce(
            e.fields -> name.key, l.tail -> (name.key - json_array_length(e.fields))
        )))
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

-- Input that was held back because it would lose too much. It is working state, outside the log.
CREATE TABLE spejl_holds (
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    input TEXT NOT NULL, -- identifies it, so that it is not downloaded again
    cause TEXT NOT NULL,
    PRIMARY KEY (source, kind)
) STRICT;

-- For an update of a derived table, the values that it replaced. A first load has no events, so
-- earlier states are found by undoing the later ones.
CREATE TABLE log_previous (
    id INTEGER PRIMARY KEY, -- of the entry
    fields TEXT NOT NULL -- a JSON object of the columns that changed
) STRICT;

-- The numbers by which replicas know the register's batches. An older batch goes by its id.
CREATE TABLE log_transactions (
    txid INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL UNIQUE
) STRICT;

-- What OCR has read in a document. Like its bytes, it sits beside the log so that it can be erased.
CREATE TABLE spejl_document_texts (
    id TEXT PRIMARY KEY, -- documents.id
    pages TEXT NOT NULL -- a JSON object, from the index of each scanned page to its text
) STRICT;
