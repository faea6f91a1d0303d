"""Reads and checks the `HAZEGRID_*` environment variables."""

import os
import re
from collections.abc import Callable
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    HttpUrl,
    Secret,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hazegrid.domain.errors import UserError
from hazegrid.domain.photos import DEFAULT_NETWORK, NO_NETWORK
from hazegrid.domain.push_hosts import parse_hosts
from hazegrid.runtime.addresses import Route, parse_routes, parse_urls
from hazegrid.runtime.watchdog import STALL_SECONDS

KAFKA_OPTIONS = ("kafka_tls", "kafka_ca_file", "kafka_cert_file", "kafka_key_file", "kafka_sasl")
# The address of Open-Meteo's air-quality API, by that of its weather API.
AIR_QUALITY_URLS = {
    "https://api.open-meteo.com": "https://air-quality-api.open-meteo.com",
    "https://customer-api.open-meteo.com": "https://customer-air-quality-api.open-meteo.com",
}
LIST_PARSERS: dict[str, Callable[[str], object]] = {
    "notify_urls": parse_urls,
    "notify_routes": parse_routes,
    "push_hosts": parse_hosts,
}


def _address(url: str) -> str:
    if (parsed := HttpUrl(url)).query or parsed.fragment:
        raise ValueError("give the address without a query")
    return url.strip().rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


class Settings(BaseSettings):
    """A process's settings. Each field comes from the variable `HAZEGRID_<FIELD>`."""

    model_config = SettingsConfigDict(env_prefix="HAZEGRID_")

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    proxies: str = "127.0.0.1,::1"
    token: SecretStr | None = Field(None, min_length=16)
    tiles: str = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
    tiles_credit: str = "© OpenStreetMap contributors"
    log_level: Literal["debug", "info", "warning", "error"] = "warning"
    log_format: Literal["text", "json"] | None = None
    most_lag_seconds: float = Field(60, ge=10)
    stall_seconds: float = Field(STALL_SECONDS, gt=0)
    history_days: int | None = Field(None, ge=3, le=100_000)  # late data can revise 2 past days
    photo_network: str = DEFAULT_NETWORK  # a model's name on Hugging Face, a folder, or "none"

    # These are not in city.toml, or someone else's city folder could send an API key to any host.
    openaq_key: SecretStr = SecretStr("")
    open_meteo_key: SecretStr = SecretStr("")
    purpleair_key: SecretStr = SecretStr("")
    table_urls: Annotated[dict[str, Secret[HttpUrl]], NoDecode] = {}
    camera_urls: Annotated[dict[str, Secret[HttpUrl]], NoDecode] = {}
    purpleair_url: Address = "https://api.purpleair.com"
    openaq_url: Address = "https://api.openaq.org"
    sensor_community_url: Address = "https://data.sensor.community"
    sensor_community_archive_url: Address = "https://archive.sensor.community"
    open_meteo_url: Address = "https://api.open-meteo.com"
    open_meteo_air_quality_url: Address | None = None
    overpass_url: Address = "https://overpass-api.de"

    # Notices and pushes. An Apprise URL holds a password or a token, so it is a secret too.
    notify_urls: Annotated[dict[str, SecretStr], NoDecode] = {}
    notify_routes: Annotated[dict[str, tuple[Route, ...]], NoDecode] = {}
    public_url: Address | None = None
    push: bool = True
    push_hosts: Annotated[tuple[str, ...], NoDecode] = ()

    # On Kafka only.
    brokers: str = ""
    store: str = ""
    cities: str = ""
    topic_prefix: str = Field("", pattern=r"^[A-Za-z0-9._-]*$")
    partitions: int = Field(4, ge=1)
    replication: int | None = Field(None, ge=1)
    session_seconds: float = Field(15, ge=1, le=120)
    kafka_tls: bool | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_user: str = ""
    kafka_password: SecretStr = SecretStr("")

    @field_validator("proxies")
    @classmethod
    def _check_proxies(cls, proxies: str) -> str:
        """Checks that each trusted proxy is an IP address or network, and normalises the list.

        uvicorn would silently take a mistyped address for the name of a socket.
        """
        return ",".join(str(ip_network(p.strip(), strict=False)) for p in proxies.split(",") if p)

    @field_validator("openaq_key", "open_meteo_key", "purpleair_key")
    @classmethod
    def _check_key(cls, key: SecretStr) -> SecretStr:
        """Strips white space from around an API key, and refuses a key with unusual characters.

        A key that was read from a file often ends in a line break. httpx would reject such a key,
        and quote it in the error message.
        """
        if not re.fullmatch(r"[\w.~-]*", text := key.get_secret_value().strip(), re.ASCII):
            raise ValueError("a key has only letters, digits, and - _ . ~")
        return SecretStr(text)

    @field_validator("table_urls", "camera_urls", mode="before")
    @classmethod
    def _split_urls(cls, value: object) -> object:
        """Reads pairs such as `council=https://…`, which white space separates."""
        return (
            dict(p.partition("=")[::2] for p in value.split()) if isinstance(value, str) else value
        )

    @field_validator("notify_urls", "notify_routes", "push_hosts", mode="before")
    @classmethod
    def _split_list(cls, value: object, info: ValidationInfo) -> object:
        parse = LIST_PARSERS[str(info.field_name)]
        return parse(value) if isinstance(value, str) else value

    @field_validator("photo_network")
    @classmethod
    def _blank_is_default(cls, name: str) -> str:
        name = name.strip() or DEFAULT_NETWORK
        return NO_NETWORK if name.lower() == NO_NETWORK else name

    @field_validator("push", mode="before")
    @classmethod
    def _blank_is_true(cls, value: object) -> object:
        return True if value == "" else value

    @field_validator(
        "public_url",
        *("token", "history_days", "replication", "log_format", "open_meteo_air_quality_url"),
        *KAFKA_OPTIONS,
        mode="before",
    )
    @classmethod
    def _blank_is_unset(cls, value: object) -> object:
        """Treats an empty value of these optional settings as unset.

        Docker Compose passes an unset variable as an empty one.
        """
        return None if value == "" else value

    @classmethod
    def load(cls) -> Self:
        """Reads the environment. Raises `UserError`, which names each invalid variable."""
        try:
            return cls()
        except ValidationError as error:
            # The message leaves out the value, which may be a secret.
            causes = (f"HAZEGRID_{str(f['loc'][0]).upper()}: {f['msg']}" for f in error.errors())
            raise UserError("; ".join(causes)) from None

    def require(self, *names: str) -> None:
        """Raises `UserError` if any of the named settings, which Kafka needs, is empty."""
        if missing := [f"HAZEGRID_{name.upper()}" for name in names if not getattr(self, name)]:
            raise UserError(f"set {' and '.join(missing)} to run on Kafka")

    @property
    def air_quality_url(self) -> str:
        """The address of Open-Meteo's air-quality API.

        By default it follows the weather's, so the key goes to nobody else. A self-hosted server
        has both APIs at one address.
        """
        weather = self.open_meteo_url
        return self.open_meteo_air_quality_url or AIR_QUALITY_URLS.get(weather, weather)

    @property
    def city_folders(self) -> list[Path]:
        return [Path(folder) for folder in self.cities.split(os.pathsep) if folder]
