"""What `FLEETWHY_*` variables say. No message repeats a value, which may be a secret."""

import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    model_validator,
)
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from fleetwhy_schemas.errors import InputError

PREFIX = "FLEETWHY_"
HEALTH_PORTS = {"monitor": 8701, "rootcause": 8702, "actions": 8703, "explainer": 8704, "generator": 8705}


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not host or set(host) & set("/@ ") or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError("looks like host:9092, or several with commas between them")
    return text


def _public(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url := url.strip()):
        raise ValueError("looks like https://fleetwhy.example:8700, the address at which people open the pages")
    return url.rstrip("/")


def _webhook(url: SecretStr) -> SecretStr:
    if not re.fullmatch(r"https?://[^\s/]+\S*", url.get_secret_value()):
        raise ValueError("looks like https://host/path")
    return url


def _postgres(url: SecretStr) -> SecretStr:
    try:
        parts = make_url(url.get_secret_value())
    except (ArgumentError, ValueError):
        parts = None
    # An unescaped @ would make a host name, which errors show, of the password's tail.
    if not parts or parts.get_backend_name() not in ("postgresql", "postgres") or "@" in (parts.host or ""):
        raise ValueError(f"looks like postgresql://user@host:5432/name; a password goes in {PREFIX}DATABASE_PASSWORD")
    return url


_LIST = BeforeValidator(lambda text: [each.strip() for each in text.split(",")] if isinstance(text, str) else text)
# Blanks and commas can be inside a URL, so they part two only before a scheme.
_URLS = BeforeValidator(lambda text: [each for each in re.split(r"[\s,]+(?=\w+://)", text.strip(", \t\r\n")) if each])
_Port = Annotated[int, Field(ge=0, le=65535)]


class _Variables(BaseModel):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, environment: Mapping[str, str] = os.environ, **given: Any) -> Self:
        """An empty variable counts as not set."""
        found = {name: value for name in cls.model_fields if (value := environment.get(PREFIX + name.upper()))}
        try:
            return cls.model_validate(found | given)
        except ValidationError as error:
            lines = []
            for each in error.errors():
                reason = "is not set" if each["type"] == "missing" else each["msg"].removeprefix("Value error, ")
                lines.append(f"{PREFIX}{str(each['loc'][0]).upper()}: {reason}" if each["loc"] else reason)
            raise InputError("\n".join(lines)) from None


class KafkaSettings(_Variables):
    kafka_brokers: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], _LIST]
    kafka_prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")] = "fleetwhy"
    kafka_partitions: Annotated[int, Field(ge=1, le=1000)] = 6
    kafka_replication: Annotated[int, Field(ge=1, le=100)] | None = None
    kafka_session_seconds: Annotated[float, Field(ge=1, le=300)] = 15
    kafka_tls: bool | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise ValueError(f"{PREFIX}KAFKA_USERNAME and {PREFIX}KAFKA_PASSWORD go together")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError(f"{PREFIX}KAFKA_KEY_FILE needs {PREFIX}KAFKA_CERT_FILE")
        if self.kafka_tls is False and (self.kafka_ca_file or self.kafka_cert_file):
            raise ValueError(f"{PREFIX}KAFKA_TLS is false, but a certificate is given")
        return self

    def named(self, default: str) -> str:
        """A topic or a group under this fleet's prefix."""
        return self.kafka_prefix + default.removeprefix("fleetwhy")

    def tls(self) -> ssl.SSLContext | None:
        """A password crosses the network in the clear only if the user says so."""
        implied = self.kafka_ca_file or self.kafka_cert_file or self.kafka_password
        if not (implied if self.kafka_tls is None else self.kafka_tls):
            return None
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
            if self.kafka_cert_file:
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file, password="")
        except OSError as error:
            raise InputError(f"{PREFIX}KAFKA_CA_FILE, _CERT_FILE or _KEY_FILE is not usable PEM: {error}") from None
        return context


class DatabaseSettings(_Variables):
    database_url: Annotated[SecretStr, AfterValidator(_postgres)]
    database_password: SecretStr | None = None
    database_schema: Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")] = "public"

    def url(self) -> URL:
        url = make_url(self.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
        return url.set(password=self.database_password.get_secret_value()) if self.database_password else url


class ViewSettings(DatabaseSettings):
    views_password: SecretStr


class NotifySettings(_Variables):
    notify_urls: Annotated[tuple[SecretStr, ...], _URLS] = ()
    alertmanager_urls: Annotated[tuple[SecretStr, ...], _URLS] = ()
    public_url: Annotated[str, AfterValidator(_public)] = ""

    @model_validator(mode="after")
    def _has_links(self) -> Self:
        if (self.notify_urls or self.alertmanager_urls) and not self.public_url:
            raise ValueError(f"{PREFIX}PUBLIC_URL: is not set; notifications need it for their links")
        return self


class RolloutSettings(_Variables):
    signing_key_file: Path = Path("~/.config/fleetwhy/signing-key.pem")
    """Outside the data folder, so that a backup does not hold it."""
    work_order_url: Annotated[SecretStr, AfterValidator(_webhook)] | None = None


class RetentionSettings(_Variables):
    keep_days: Annotated[int, Field(ge=7, le=36500)] | None = None


class ServerSettings(NotifySettings, RolloutSettings, RetentionSettings):
    """What holds for `fleetwhy serve` too."""


class Settings(KafkaSettings, DatabaseSettings, ServerSettings):
    project: FilePath | None = None
    host: str = "127.0.0.1"
    health_port: _Port | None = None
    port: _Port = 8700
    allow_hosts: Annotated[tuple[str, ...], _LIST] = ()
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    def secrets(self) -> list[str]:
        url, others = (
            self.url(),
            [each.get_secret_value() for each in (self.kafka_password, self.work_order_url) if each],
        )
        return [each for each in (url.password, *url.normalized_query.get("password", ()), *others) if each]


def unknown_variables(environment: Mapping[str, str] = os.environ) -> list[str]:
    """Mostly typing errors. They are not refused, because Kubernetes adds such names for its services."""
    known = {PREFIX + name.upper() for name in Settings.model_fields | ViewSettings.model_fields} | {f"{PREFIX}TOKEN"}
    return sorted(name for name in environment if name.startswith(PREFIX) and name not in known)
