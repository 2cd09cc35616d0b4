"""Writing rows and results, in one file for each format. Callers use the names below."""

from daemon.output.csv import csv_file as csv_file
from daemon.output.files import saving as saving
from daemon.output.geojson import feature_collection as feature_collection
from daemon.output.json import json_array as json_array
from daemon.output.json import json_document as json_document
from daemon.output.json import json_lines as json_lines
from daemon.output.json import objects as objects
from daemon.output.tables import as_changes as as_changes
from daemon.output.tables import table as table
from daemon.output.xlsx import workbook as workbook
