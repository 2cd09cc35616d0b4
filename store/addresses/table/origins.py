"""The origins, under their earlier path."""

from store.register import ORIGINS as ORIGINS
