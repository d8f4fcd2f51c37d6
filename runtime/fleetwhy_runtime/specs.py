"""The events as JSON Schema and AsyncAPI, from their models. `make schemas` writes the files."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from fleetwhy_runtime.incoming import LONGEST_EVENT_STOP, YEARS
from fleetwhy_runtime.messages import Figures, Revision
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import Event, type_of
from fleetwhy_schemas.command import COMMANDS_TOPIC, Command, Signed
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.simulation import Simulated

Json = dict[str, Any]
Kinds = tuple[type[Event], ...]

EVENTS: Kinds = get_args(wire.Data)
BETWEEN_SERVICES: dict[str, tuple[str, str, Kinds]] = {
    "incidents": ("monitor", "rootcause", (Incident, Figures, Case)),
    "diagnoses": ("rootcause", "actions", (Diagnosis, Revision, Case, Simulated)),
    "plans": ("actions", "explainer", (Plan,)),
}
"""By topic: who sends, who receives, and what."""
_MESSAGES: Kinds = tuple(dict.fromkeys(kind for *_, kinds in BETWEEN_SERVICES.values() for kind in kinds))

_RULES = f"""One CloudEvent in structured JSON, of at most {wire.MAX_EVENT_BYTES} bytes. Unknown fields are ignored. \
Beyond what the schema checks: a time has an offset and lies in the years {YEARS[0]} to {YEARS[-1]}; a device or id \
has 1 to {wire.MAX_NAME_LENGTH} characters and no NUL; the lists of one summary have equal lengths, and the first \
repeats no entry; `errors` is at most `count`, `confidence` at most `scored`, and `hits` at most `predicted` and \
`actual`; no `end` or `until` comes before its start; a planned stop lasts at most {LONGEST_EVENT_STOP.days} days; \
a case has no `verdict`, and its id is not `verdict-` or `rollout-` with an incident's id after it."""
_ON_KAFKA = """Each message is one event. Its key is the device in UTF-8, which keeps a device's events in order, or \
empty for case, column and progress. A progress event goes to every partition, with `part` and `parts` set. An event \
that is refused goes to the dead letters."""
_OVER_HTTP = f"""For `fleetwhy serve`. POST an array of at most {wire.MAX_BATCH_EVENTS} events and \
{wire.MAX_BATCH_BYTES} bytes. Status 200 brings a receipt, and no event of the batch needs to be sent again. After any \
other status, send all again: an event counts once, by its id."""


def files() -> dict[str, str]:
    """By name."""
    documents = {
        "events.schema.json": _json_schema("An event for fleetwhy", _RULES, EVENTS),
        "messages.schema.json": _json_schema("A message between fleetwhy's services", "One CloudEvent.", _MESSAGES),
        "asyncapi.json": _asyncapi(),
    }
    return {name: json.dumps(document, indent=2, ensure_ascii=False) + "\n" for name, document in documents.items()}


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        """AsyncAPI builds on draft 7, which spells a tuple in another way than later drafts do."""
        result = super().tuple_schema(schema)
        if "prefixItems" in result:
            result["items"] = result.pop("prefixItems")
        return result


def _definitions(kinds: Kinds, home: str, *others: type[Event]) -> Json:
    """The schemas of the kinds and of their parts, and for each kind its CloudEvent as `<Kind>Event`."""
    models = dict.fromkeys((*kinds, *others))
    roots, found = models_json_schema(
        [(model, "validation") for model in models], ref_template=home + "{model}", schema_generator=_Plain
    )
    envelope = wire.CloudEvent.model_json_schema(schema_generator=_Plain)
    definitions: Json = found["$defs"]
    for kind in kinds:
        own = {"type": {"type": "string", "const": type_of(kind)}, "data": roots[kind, "validation"]}
        properties = envelope["properties"] | own
        definitions[f"{kind.__name__}Event"] = {"type": "object", "properties": properties, "required": [*properties]}
    return definitions


def _one_of(kinds: Kinds, home: str) -> Json:
    return {"oneOf": [{"$ref": f"{home}{kind.__name__}Event"} for kind in kinds]}


def _json_schema(title: str, description: str, kinds: Kinds) -> Json:
    home = "#/definitions/"
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, "description": description}
    return head | _one_of(kinds, home) | {"definitions": _definitions(kinds, home)}


def _asyncapi() -> Json:
    home, kinds = "#/components/schemas/", tuple(dict.fromkeys(EVENTS + _MESSAGES))
    messages: Json = {
        kind.__name__: {"name": type_of(kind), "payload": {"$ref": f"{home}{kind.__name__}Event"}} for kind in kinds
    }
    messages["Batch"] = {
        "contentType": wire.BATCH_CONTENT_TYPE,
        "payload": {"type": "array", "maxItems": wire.MAX_BATCH_EVENTS, "items": _one_of(EVENTS, home)},
    }
    messages["Receipt"] = {"contentType": "application/json", "payload": {"$ref": f"{home}Receipt"}}
    messages["Signed"] = {"contentType": "application/json", "payload": {"$ref": f"{home}Signed"}}
    headers = {name: {"type": "string"} for name in ("reason", "topic", "partition", "offset")}
    messages["DeadLetter"] = {"headers": {"type": "object", "properties": headers}}
    bearer = {"type": "http", "scheme": "bearer", "description": "Needed unless the server is bound to loopback."}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "fleetwhy", "version": "1", "description": _RULES},
        "defaultContentType": "application/cloudevents+json",
        "servers": {
            "kafka": {"host": "127.0.0.1:9092", "protocol": "kafka", "description": "Topics have the default prefix."},
            "http": {"host": "127.0.0.1:8700", "protocol": "http", "security": [bearer]},
        },
        "channels": _channels(),
        "operations": _operations(),
        "components": {"messages": messages, "schemas": _definitions(kinds, home, wire.Receipt, Signed, Command)},
    }


def _channels() -> Json:
    def channel(server: str, address: str, description: str, messages: Iterable[str]) -> Json:
        return {
            "address": address,
            "description": description,
            "servers": [{"$ref": f"#/servers/{server}"}],
            "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in messages},
        }

    ordered = "One partition. The header `seq` is a rising number, by which a repeated message is known."
    refused = "Each message that a service could not take, as it came."
    return {
        "events": channel("kafka", wire.EVENTS_TOPIC, _ON_KAFKA, (kind.__name__ for kind in EVENTS)),
        "batches": channel("http", wire.EVENTS_PATH, _OVER_HTTP, ("Batch", "Receipt")),
        **{
            topic: channel("kafka", f"fleetwhy.{topic}", ordered, (kind.__name__ for kind in kinds))
            for topic, (*_, kinds) in BETWEEN_SERVICES.items()
        },
        "commands": channel("kafka", COMMANDS_TOPIC, "One partition. The key is the device.", ("Signed",)),
        "deadLetters": channel("kafka", "fleetwhy.dead-letters", refused, ("DeadLetter",)),
    }


def _operations() -> Mapping[str, Json]:
    """From fleetwhy's side: it receives what a device sends."""
    steps = [("monitor", "receive", "events"), ("actions", "send", "commands"), ("any", "send", "deadLetters")]
    for topic, (sender, receiver, _) in BETWEEN_SERVICES.items():
        steps += [(sender, "send", topic), (receiver, "receive", topic)]
    operations: dict[str, Json] = {
        f"{service}.{action}.{channel}": {"action": action, "channel": {"$ref": f"#/channels/{channel}"}}
        for service, action, channel in steps
    }
    batch, receipt = (
        {"channel": {"$ref": "#/channels/batches"}, "messages": [{"$ref": f"#/channels/batches/messages/{name}"}]}
        for name in ("Batch", "Receipt")
    )
    post = {"action": "receive", **batch, "reply": receipt, "bindings": {"http": {"method": "POST"}}}
    return operations | {"server.receive.batches": post}


if __name__ == "__main__":
    for name, text in files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
