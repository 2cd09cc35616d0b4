"""Finding addresses by text or by place."""
