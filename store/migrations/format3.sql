-- Format 3 adds no table to the log. Its steps are in derived.py and bills.py.

-- Where OCR found each word: a JSON object, from a page's index to its boxes. Older scans have none.
ALTER TABLE spejl_document_texts ADD boxes TEXT;
