"""Which messages are commands for this device."""

from fleetwhy_schemas.command import Command, Signed, signed_bytes
from fleetwhy_schemas.errors import InputError


class Verifier:
    def __init__(self, public_key: str, device: str) -> None:
        try:
            from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
        except ImportError:
            raise InputError("command_key needs the extra `commands`: pip install './edge-agent[commands]'") from None
        try:
            self._key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        except (ValueError, TypeError):
            raise InputError("command_key is the 64 digits that `fleetwhy key` prints") from None
        self.device, self.key = device, self._key.public_bytes_raw().hex()

    def command(self, message: bytes) -> Command:
        """Raises ValueError, with the reason. Nothing of the command is read before its signature is checked."""
        from cryptography.exceptions import InvalidSignature

        signed = Signed.model_validate_json(message)
        try:
            self._key.verify(bytes.fromhex(signed.signature), signed_bytes(signed.command))
        except InvalidSignature:
            raise ValueError("it was altered, or signed with another key") from None
        command = Command.model_validate_json(signed.command)
        if command.device != self.device:
            raise ValueError("it is for another device")
        return command
