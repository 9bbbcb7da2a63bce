"""The Report and its renderers."""

from sparkfair.report.notebook import html_of
from sparkfair.report.report import FORMAT_VERSION, Report

__all__ = ["FORMAT_VERSION", "Report", "html_of"]
