"""Grafana's dashboards, as code. `make dashboards` writes them to `dashboards/`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from .comparison import comparison
from .fleet import fleet
from .health import health
from .incident import incident

FOLDER = Path(__file__).parent / "dashboards"


def files() -> dict[str, str]:
    """The text of each, by its name."""
    texts = {}
    for make in (fleet, comparison, incident, health):
        dashboard = make().build()
        for number, panel in enumerate(dashboard.panels or (), 1):
            panel.id_val = number  # links to a panel go by it
        for each in (*(dashboard.links or ()), *(dashboard.annotations.list_val or ())):
            each.placement = None  # the SDK would tuck them away in a menu
        texts[f"{make.__name__}.json"] = json.dumps(dashboard, cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
    return texts
