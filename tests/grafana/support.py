"""What Grafana does to a query before it sends it, as far as our dashboards need that."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import psycopg

FOLDER = Path(__file__).parents[2] / "deploy/grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((FOLDER / "dashboards").glob("*.json"))}
PASSWORD = "it's a 100% {secret} \\ ü"


@contextmanager
def as_reader(postgres, role, password=PASSWORD):
    with psycopg.connect(postgres.url, user=role, password=password, autocommit=True) as connection:
        yield connection


def expand(sql, variables, start, end):
    """Variables go in first. Macros are then found anywhere, also in what the variables brought."""

    def quoted(found):
        values = variables[found[1]]
        return ",".join("'" + each.replace("'", "''").replace('"', '\\"') + "'" for each in values)

    macros = {
        "__timeFrom": lambda _: f"'{start.isoformat()}'",
        "__timeTo": lambda _: f"'{end.isoformat()}'",
        "__timeFilter": lambda column: f"{column} BETWEEN '{start.isoformat()}' AND '{end.isoformat()}'",
        "__unixEpochFilter": lambda column: (
            f"{column} >= {start.timestamp():.0f} AND {column} <= {end.timestamp():.0f}"
        ),
        "__unixEpochGroupAlias": lambda column, step: f'floor(({column})/{step})*{step} AS "time"',
    }
    sql = re.sub(r"\$\{(\w+):sqlstring\}", quoted, sql).replace("$__interval", "3600")
    return re.sub(r"\$(\w+)\(([^)]*)\)", lambda found: macros[found[1]](*found[2].split(", ")), sql)


class Board:
    """A dashboard as it opens: each variable has its first value, unless some are picked by their text."""

    def __init__(self, name, connection, start, end, **picked):
        self.json, self._connection, self._span, self.variables = DASHBOARDS[name], connection, (start, end), {}
        for each in self.json["templating"]["list"]:
            options = {row["__text"]: row["__value"] for row in self.rows(each["query"])}
            wanted = picked.get(each["name"])
            values = [value for text, value in options.items() if wanted and (text in wanted or value in wanted)]
            values = values if wanted else list(options.values())[:1]
            self.variables[each["name"]] = values if each["multi"] else values or [""]

    def rows(self, sql):
        cursor = self._connection.cursor(row_factory=psycopg.rows.dict_row)
        return cursor.execute(expand(sql, self.variables, *self._span)).fetchall()

    def answers(self, panel):
        return {target["refId"]: self.rows(target["rawSql"]) for target in panel["targets"]}

    def panel(self, title):
        (found,) = (panel for panel in self.json["panels"] if panel["title"] == title)
        return self.answers(found)["A"]

    def marks(self):
        return [self.rows(each["target"]["rawSql"]) for each in self.json["annotations"]["list"]]
