"""Sorting and comparing whole tables in bounded memory. It needs no database."""
