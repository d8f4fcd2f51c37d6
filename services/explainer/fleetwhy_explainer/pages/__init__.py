"""Templates and plots. The reports that are files and the server's pages are made of the same parts."""

from functools import lru_cache, partial
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from fleetwhy_explainer import words
from fleetwhy_explainer.chain import STEP_NAMES
from fleetwhy_explainer.choosing import figures as choosing_figures
from fleetwhy_explainer.choosing import sentences
from fleetwhy_explainer.overview import Overview
from fleetwhy_explainer.pages.figures import figure
from fleetwhy_explainer.pages.series import Fleet
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import MEANINGS
from fleetwhy_schemas.ranking import Ranking
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.rollout import STATES

__all__ = ["render_ranking", "render_report", "templates"]


def templates(project: Project) -> Environment:
    """Escapes everything. Templates write figures through `w`, and times and money through `plant`."""
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {"project": project, "w": words, "plant": words.Words(project), "step_names": STEP_NAMES}
    environment.globals |= {
        "quiet_meanings": MEANINGS,
        "rollout_states": STATES,
        "address": address,
        "options": options,
        "choosing_figures": choosing_figures,
        "choosing_words": sentences,
    }
    return environment


def address(path: str, **query: object) -> str:
    """Empty values are left out, and a list repeats its key."""
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


@lru_cache(256)
def options(attribute: str, values: tuple[str, ...], chosen: str) -> Markup:
    """One group of a list of choices. A fleet has thousands, which a template would write anew for each page."""
    option, label = Markup('<option value="{}={}"{}>{}{}</option>'), "" if attribute == "device" else f"{attribute} "
    return Markup().join(
        option.format(attribute, value, " selected" * (chosen == f"{attribute}={value}"), label, value)
        for value in values
    )


def render_report(report: Report, project: Project, windows: Windows) -> str:
    """One HTML file that needs nothing else."""
    fleet = Fleet(windows, report.incidents, words.Words(project).zone)
    page = templates(project).get_template("report.html")
    return page.render(
        report=report,
        overview=Overview(report, project, windows),
        figure=partial(figure, fleet=fleet),
        plotly_js=get_plotlyjs() if report.incidents else "",
    )


def render_ranking(ranking: Ranking) -> str:
    """One HTML file that needs nothing else. It links to the ONNX files beside it."""
    return (
        templates(ranking.project)
        .get_template("choosing_report.html")
        .render(ranking=ranking, plotly_js=get_plotlyjs())
    )
