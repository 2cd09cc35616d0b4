"""Whole tables in bounded memory: chunks, sorting and comparing. It needs no database."""
