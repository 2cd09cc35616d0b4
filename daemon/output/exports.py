"""The files for other programs, under their earlier names."""

from daemon.output import feature_collection as geojson
from daemon.output import workbook

__all__ = ["geojson", "workbook"]
