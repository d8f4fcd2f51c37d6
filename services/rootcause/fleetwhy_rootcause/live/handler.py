"""Rootcause as a service: incidents and cases in, diagnoses and cases out."""

# Loaded at the start, or else the case that brings the first fit would wait a second for it.
import sklearn.linear_model  # noqa: F401

from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.learner import Learner, Stage
from fleetwhy_schemas.project import Project


class RootcauseHandler(Learner):
    topic = "fleetwhy.incidents"
    answers_on = "fleetwhy.diagnoses"

    def stage(self, project: Project) -> Stage:
        return Diagnoses(project)
