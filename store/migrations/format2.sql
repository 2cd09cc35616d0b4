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
CREATE TABLE document_texts (
    id TEXT PRIMARY KEY, -- documents.id
    pages TEXT NOT NULL -- a JSON object, from the index of each scanned page to its text
) STRICT;
