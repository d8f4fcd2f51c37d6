"""An export folder, read into what the stages take."""

from fleetwhy.export.draft import draft_project
from fleetwhy.export.folder import Export, read_export
from fleetwhy.export.output import metrics_csv

__all__ = ["Export", "draft_project", "metrics_csv", "read_export"]
