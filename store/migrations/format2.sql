-- Finds a source's cursor without reading the batches that have none.
CREATE INDEX log_batches_with_cursor ON log_batches (source) WHERE cursor IS NOT NULL;

-- Input that was held back because it would lose too much. It is working state, outside the log.
CREATE TABLE spejl_holds (
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    input TEXT NOT NULL, -- identifies it, so that it is not downloaded again
    cause TEXT NOT NULL,
    PRIMARY KEY (source, kind)
) STRICT;
