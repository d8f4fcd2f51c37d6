"""The command line. It imports the rest only once there is work to do, so that `--help` answers at once."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fleetwhy.errors import ServerError
from fleetwhy_schemas.errors import InputError

if TYPE_CHECKING:
    _Commands = argparse._SubParsersAction[argparse.ArgumentParser]

COLLECT_AFTER = 50_000, 20, 20
"""Events are many small objects and no cycle. At Python's own pace, a third of a server's time goes on seeking one."""
_FOLDER = "a folder with a metrics or inferences table (.csv or .parquet); devices, changes and cases are optional"
_DATA = "the folder in which the server keeps its database"


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows pipe has no arrows, nor every letter of a name.
    gc.set_threshold(*COLLECT_AFTER)
    atexit.register(gc.freeze)  # or Python takes all that was imported apart, object by object, before it exits
    try:
        module, function = options.pop("run").split(".")
        getattr(import_module(f"fleetwhy.commands.{module}"), function)(**options)
    except (InputError, ServerError) as error:
        message = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in str(error))
        print(f"fleetwhy: {message}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("fleetwhy: interrupted", file=sys.stderr)
        return 1
    return 0


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"fleetwhy {version('fleetwhy')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fleetwhy",
        description="Explains what went wrong with the ML models on a fleet: where, why, what to do, and at what cost.",
        epilog="New here? Run: fleetwhy demo",
    )
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _file_commands(commands)
    _model_commands(commands)
    _server_commands(commands)
    _rollout_commands(commands)
    _kafka_commands(commands)
    _token_commands(commands)
    _backup_commands(commands)
    return parser


def _command(commands: "_Commands", name: str, run: str, summary: str) -> argparse.ArgumentParser:
    """`run` names the module of `fleetwhy.commands` and the function that get the options."""
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(run=run)
    return parser


def _file_commands(commands: "_Commands") -> None:
    analyze = _command(commands, "analyze", "analyzing.analyze", "explain an export and print a summary")
    analyze.add_argument("folder", type=Path, metavar="FOLDER", help=_FOLDER)
    analyze.add_argument("--json", type=Path, metavar="FILE", help="write the full report")
    analyze.add_argument("--html", type=Path, metavar="FILE", help="write the report as one page that opens offline")
    analyze.add_argument("--metrics", type=Path, metavar="FILE.csv", help="write the windows as a wide table")

    init = _command(commands, "init", "analyzing.init", "draft project.yaml from an export")
    init.add_argument("folder", type=Path, metavar="FOLDER", help=_FOLDER)

    demo = _command(commands, "demo", "demo.demo", "run a small simulated fleet with real faults, and explain them")
    demo.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="keep the reports and the server's data here (default: a new temporary folder)",
    )
    demo.add_argument("--serve", action="store_true", help="keep the server's pages up afterwards")
    demo.add_argument("--port", type=int, default=0, metavar="N", help="on loopback (default: a free one)")


def _model_commands(commands: "_Commands") -> None:
    generate = _command(commands, "generate", "generating.generate", "train models on a table, and rank them")
    generate.add_argument("data", type=Path, metavar="DATA", help="a .csv or .parquet file, one example in each row")
    generate.add_argument("--target", required=True, metavar="COLUMN", help="what to predict")
    generate.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the models and the report")
    generate.add_argument("--budget", default="60s", metavar="TIME", help="such as 30s or 10m (default: 60s)")
    generate.add_argument("--time", metavar="COLUMN", help="orders the rows, so that later ones validate")
    generate.add_argument("--project", type=Path, metavar="FILE", help="the objectives, constraints and ranges")
    generate.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="a column that is no input")
    generate.add_argument("--to-come", type=Path, metavar="FILE", help="inputs like those that the model will meet")
    generate.add_argument("--cores", type=int, metavar="N", help="default: all")

    rerank = _command(commands, "rerank", "generating.rerank", "rank generated models by other objectives")
    rerank.add_argument("folder", type=Path, metavar="DIR", help="what `generate` wrote")
    rerank.add_argument("--project", type=Path, required=True, metavar="FILE", help="the objectives and constraints")


def _server_commands(commands: "_Commands") -> None:
    serve = _command(commands, "serve", "serving.serve", "watch a live fleet: all services in one process, on SQLite")
    serve.add_argument("--project", type=Path, metavar="FILE", help="the project file (default: watch every metric)")
    serve.add_argument("--data", type=Path, metavar="DIR", required=True, help=_DATA)
    serve.add_argument("--port", type=int, metavar="N", default=8700, help="default: 8700; 0 takes a free one")
    serve.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="any but loopback makes tokens necessary")
    serve.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="answer under this name, as behind a proxy; makes tokens necessary",
    )
    serve.add_argument("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this certificate (PEM)")
    serve.add_argument("--tls-key", type=Path, metavar="FILE", help="its private key, if that is a file of its own")

    replay = _command(commands, "replay", "replaying.replay", "feed an export to a server or a broker")
    replay.add_argument("folder", type=Path, metavar="FOLDER", help=_FOLDER)
    to = "http://host:8700, with a token from FLEETWHY_TOKEN, or kafka://host:9092, with FLEETWHY_KAFKA_*"
    replay.add_argument("--to", required=True, metavar="URL", help=to)
    replay.add_argument("--ca", type=Path, metavar="FILE", help="trust this certificate (PEM)")

    summary = "send a test notification to each receiver in FLEETWHY_NOTIFY_URLS and FLEETWHY_ALERTMANAGER_URLS"
    trial = _command(commands, "test-notification", "serving.send_test_notification", summary)
    trial.add_argument("--resolve", action="store_true", help="end the alert that an earlier test opened")

    cause = _command(commands, "cause", "verdicts.name_cause", "confirm, correct or name an incident's cause")
    cause.add_argument("incident", metavar="INCIDENT", help="its id")
    cause.add_argument("cause", nargs="?", metavar="CAUSE", help="default: confirm the leading causal factor")
    _for_an_approver(cause)


def _for_an_approver(command: argparse.ArgumentParser) -> None:
    server = "default: http://127.0.0.1:8700; an approver's token is read from FLEETWHY_TOKEN"
    command.add_argument("--to", default="http://127.0.0.1:8700", metavar="URL", help=server)
    command.add_argument("--ca", type=Path, metavar="FILE", help="trust this certificate (PEM)")


def _rollout_commands(commands: "_Commands") -> None:
    proposals = _command(commands, "proposals", "approving.proposals", "list the actions that wait for a decision")
    proposals.add_argument("incident", nargs="?", metavar="INCIDENT", help="its id (default: all that are open)")
    approve = _command(commands, "approve", "approving.approve", "approve an action, which starts its rollout")
    reject = _command(commands, "reject", "approving.reject", "reject an action")
    follow = _command(commands, "follow", "approving.follow", "show the steps of an incident's rollouts")
    follow.add_argument("--wait", action="store_true", help="go on until all are closed")
    for each in (approve, reject, follow):
        each.add_argument("incident", metavar="INCIDENT", help="its id")
    for each in (approve, reject):
        each.add_argument("proposal", metavar="PROPOSAL", help="its code, from: fleetwhy proposals")
        each.add_argument("--again", metavar="ROLLOUT", help="decide anew, after this closed rollout of the action")
    approve.add_argument("--add-to", metavar="ROLLOUT", help="let this open rollout cover the devices that have joined")
    done = _command(commands, "done", "approving.done", "mark a rollout's work as done by hand")
    for figure in ("--cost", "--repair-minutes", "--downtime-minutes"):
        done.add_argument(figure, type=float, metavar="N", help="per device")
    done.add_argument("--covers", type=int, metavar="N", help="how many devices it had; later ones are not marked")
    proceed = _command(commands, "proceed", "approving.proceed", "go on with a rollout that is unclear or held")
    proceed.add_argument("--state", choices=["unclear", "held"], help="do nothing unless it is in this one")
    cancel = _command(commands, "cancel", "approving.cancel", "stop a rollout, and undo it on the devices")
    for each in (done, proceed, cancel):
        each.add_argument("rollout", metavar="ROLLOUT", help="its id")
    for each in (approve, reject, done, proceed, cancel):
        each.add_argument("--reason", default="", metavar="TEXT", help="for the record")
    for each in (proposals, approve, reject, follow, done, proceed, cancel):
        _for_an_approver(each)
    summary = "print the public key with which agents opt in to commands; the first time, make the signing key"
    _command(commands, "key", "approving.print_key", summary)


def _kafka_commands(commands: "_Commands") -> None:
    run = _command(
        commands, "run", "serving.run_service", "run one service on Kafka and PostgreSQL, set by FLEETWHY_* variables"
    )
    run.add_argument("service", choices=["monitor", "rootcause", "actions", "generator", "explainer"])

    summary = "make the SQL views for Grafana, and a role that reads them with FLEETWHY_VIEWS_PASSWORD"
    _command(commands, "views", "on_kafka.set_up_views", summary)

    summary = "list the messages on Kafka that a service could not take, or send them again"
    actions = _command(commands, "dead-letters", "", summary).add_subparsers(required=True, metavar="ACTION")
    listing = _command(actions, "list", "on_kafka.list_dead_letters", "list those that have not been sent again")
    resend = _command(actions, "resend", "on_kafka.resend_dead_letters", "send them again, to the topic they came from")
    resend.add_argument("numbers", type=int, nargs="*", metavar="NUMBER", help="from the list (default: all)")
    for action in (listing, resend):
        action.add_argument("--broker", metavar="URL", help="kafka://host:9092 (default: FLEETWHY_KAFKA_BROKERS)")


def _backup_commands(commands: "_Commands") -> None:
    for parser in (
        _command(commands, "backup", "backups.backup", "copy all that is stored into one file, while the server runs"),
        _command(commands, "restore", "backups.restore", "fill a new data folder or database from a backup"),
    ):
        parser.add_argument("file", type=Path, metavar="FILE", help="the backup")
        parser.add_argument("--data", type=Path, metavar="DIR", help=f"{_DATA} (default: FLEETWHY_DATABASE_URL)")


def _token_commands(commands: "_Commands") -> None:
    actions = _command(commands, "token", "", "manage a server's tokens").add_subparsers(
        required=True, metavar="ACTION"
    )
    create = _command(actions, "create", "tokens.create_token", "make a token and print it, once")
    create.add_argument("name", metavar="NAME", help="whose it is")
    create.add_argument("--role", required=True, choices=["agent", "writer", "viewer", "approver"])
    create.add_argument("--device", metavar="ID", help="the device that an agent speaks for (default: NAME)")
    revoke = _command(actions, "revoke", "tokens.revoke_token", "end a token, with effect from the next request")
    revoke.add_argument("name", metavar="NAME")
    listing = _command(actions, "list", "tokens.list_tokens", "list the tokens that are valid or held")
    resume = _command(actions, "resume", "tokens.resume_tokens", "make valid again those that a restore has held")
    for action in (create, revoke, listing, resume):
        action.add_argument("--data", type=Path, metavar="DIR", help=f"{_DATA} (default: FLEETWHY_DATABASE_URL)")
