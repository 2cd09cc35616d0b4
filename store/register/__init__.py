"""Reading the address register from the tables of either source, Datafordeleren or DAWA."""
