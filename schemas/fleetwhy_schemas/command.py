"""What a device can be told to do. There are no other kinds, and none carries code."""

from typing import Annotated, Literal

from pydantic import Field

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.model import Hash

COMMANDS_PATH = "/api/v1/commands"
COMMANDS_TOPIC = "fleetwhy.commands"
COMMAND_SECONDS = 900
"""How long a command lasts. A device that has missed one gets another."""
UNDO_SECONDS = 30 * 86400
"""An undoing is right however late it comes. So no reply, which may be forged, keeps it from a device that is away."""


class SwitchModel(Event):
    kind: Literal["switch_model"] = "switch_model"
    model: Hash


class SetThreshold(Event):
    """Answer `label` when its probability reaches `threshold`, and otherwise the likeliest of the other classes."""

    kind: Literal["set_threshold"] = "set_threshold"
    label: Annotated[str, Field(min_length=1, max_length=100)]
    threshold: Annotated[float, Field(gt=0, lt=1)]


Instruction = Annotated[SwitchModel | SetThreshold, Field(discriminator="kind")]


class Undo(Event):
    """Go back to what ran before the rollout. A device that the rollout has not changed stays as it is."""

    kind: Literal["undo"] = "undo"


class Command(Event):
    """An instruction for one device, on its way."""

    device: str
    rollout: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
    serial: Annotated[int, Field(ge=1, lt=2**62)]
    """Higher than that of any earlier command to the device, which takes none that is not."""
    expires: Time
    instruction: Annotated[SwitchModel | SetThreshold | Undo, Field(discriminator="kind")]
    model_name: str = ""
    """What the store calls the model, for the change that the device reports."""
    undone: tuple[str, ...] = ()
    """Other rollouts, whose undoing the device may have missed. It undoes them first, even if this has expired."""


class Signed(Event):
    command: str
    """A `Command` as JSON. It stays text, so that the bytes that were signed are those that are checked."""
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]
    """Ed25519, of `signed_bytes(command)`."""


def signed_bytes(command: str) -> bytes:
    """The prefix keeps a signature that the key made for any other purpose from passing as a command's."""
    return b"fleetwhy.command.v1\n" + command.encode()


def instructed(instruction: SwitchModel | SetThreshold) -> str:
    """As a phrase."""
    if isinstance(instruction, SwitchModel):
        return f"switch to model {instruction.model[:12]}"
    return f"answer “{instruction.label}” from a probability of {instruction.threshold:g}"
