"""The key that commands are signed with. It is a file of its own, so that no copy of the database holds it."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fleetwhy_schemas.command import Command, Signed, signed_bytes
from fleetwhy_schemas.errors import InputError


class Signer:
    def __init__(self, path: Path) -> None:
        try:
            key = pem.load_pem_private_key(path.expanduser().read_bytes(), None)
        except OSError as error:
            raise InputError(f"{path}: the signing key cannot be read: {error.strerror}") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError(f"{path}: not an Ed25519 private key in PEM, without a password")
        self._key = key

    @property
    def public_key(self) -> str:
        """As an agent takes it."""
        return self._key.public_key().public_bytes_raw().hex()

    def sign(self, command: Command) -> Signed:
        text = command.model_dump_json()
        return Signed(command=text, signature=self._key.sign(signed_bytes(text)).hex())


def make_key(path: Path) -> bool:
    """For its owner's eyes only. False if the file is there already: a key is never replaced."""
    content = Ed25519PrivateKey.generate().private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    try:
        if (real := path.expanduser()).exists():
            return False
        real.parent.mkdir(0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(real, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"{path}: the signing key cannot be written: {error.strerror}") from None
    return True
