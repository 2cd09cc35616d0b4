"""Working state that is outside the log and may be lost: health, holds and fetched pages."""
