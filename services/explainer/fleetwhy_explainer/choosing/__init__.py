"""A ranking of models as HTML. The macros of `templates/choosing.html` also serve a page of the server."""

from jinja2 import ChoiceLoader, Environment, PackageLoader
from plotly.offline import get_plotlyjs

from fleetwhy_explainer.choosing import figures, sentences
from fleetwhy_explainer.pages import templates
from fleetwhy_schemas.ranking import Ranking

__all__ = ["render", "with_choosing"]


def with_choosing(environment: Environment) -> Environment:
    """Adds `choosing.html` and `choosing.css` to what the environment of other pages can load."""
    assert environment.loader
    environment.loader = ChoiceLoader([environment.loader, PackageLoader(__name__)])
    environment.globals |= {"choosing_figures": figures, "choosing_words": sentences}
    return environment


def render(ranking: Ranking) -> str:
    """One HTML file that needs nothing else. It links to the ONNX files beside it."""
    page = with_choosing(templates(ranking.project)).get_template("choosing_report.html")
    return page.render(ranking=ranking, plotly_js=get_plotlyjs())
