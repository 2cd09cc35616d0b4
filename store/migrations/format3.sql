-- Format 3 adds no table to the log. Its steps are in derived.py and bills.py.

-- Where OCR found each word: a JSON object, from a page's index to its boxes. Older scans have none.
ALTER TABLE spejl_document_texts ADD boxes TEXT;

-- How far each receiver of each notification rule has come in the log, and how its last try went.
CREATE TABLE spejl_deliveries (
    rule TEXT NOT NULL,
    receiver TEXT NOT NULL, -- a short hash, since its URL may hold a secret
    stream TEXT NOT NULL,
    checked TEXT NOT NULL, -- the condition and message that were last found sound
    position INTEGER NOT NULL,
    attempted_at TEXT,
    succeeded_at TEXT,
    error TEXT,
    retry_at TEXT,
    behind_since TEXT, -- the first failure since it last caught up
    PRIMARY KEY (rule, receiver)
) STRICT;

-- The pages of pipelines' runs, beside the log. Each content is compressed and stored once.
CREATE TABLE spejl_page_contents (
    digest BLOB PRIMARY KEY,
    content BLOB NOT NULL -- Zstandard
) STRICT;

CREATE TABLE spejl_page_uses (
    digest BLOB NOT NULL,
    job TEXT NOT NULL,
    used_at TEXT NOT NULL, -- the start of the job's latest run that had this content
    size INTEGER NOT NULL,
    PRIMARY KEY (digest, job)
) STRICT, WITHOUT ROWID;
CREATE INDEX spejl_page_uses_by_age ON spejl_page_uses (job, used_at, size);

CREATE TABLE spejl_page_runs (
    job TEXT NOT NULL,
    fetched_at TEXT NOT NULL,
    run_id TEXT NOT NULL,
    manifest BLOB NOT NULL, -- the digest of the list of its pages, which is a content too
    days INTEGER NOT NULL, -- how long the job keeps its pages
    is_taken INTEGER NOT NULL DEFAULT 0, -- its rows are in the job's table
    failed_with TEXT, -- a hash of the job's definition, as it last failed on these pages
    PRIMARY KEY (job, fetched_at)
) STRICT, WITHOUT ROWID;
