"""signoff.yaml: the project's name, connections and ledger."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from signoff.config.connection import Connection
from signoff.config.contract_rules import RuleError
from signoff.config.odbc import PUBLIC_KEYS, attributes_of, is_odbc
from signoff.core.canonical import canonical_json, sha256
from signoff.core.contract.base import Id, Model, Text
from signoff.core.contract.model import Contract
from signoff.core.errors import SignoffError, suggest
from signoff.core.records.terms import CycleTerms, Terms

VARIABLE = re.compile(r"\$\{(\w+)\}")

MASK = "***"

SECRET_OPTION = re.compile("(?i)pass|pwd|secret|token|credential|key(?!_?file)|signature|^sig$|logdata|authorization")
INNER_PASSWORD = re.compile(r"(?i)(?:://|%3A%2F%2F)(?:(?!%3A)[^:/?@&])*(?::|%3A)([^@/?&]*)(?:@|%40)")
"""Of a URL that is an option's value, such as a proxy's or a catalog's."""

# A mask must not hide more than the secret, or a connection could be pointed elsewhere behind it.
_OPTION = re.compile(r"(?<![^?&; ])([\w.\-]+)\s*=")
_VALUE = re.compile(r"(?:(?!&[^&=]*=).)*", re.DOTALL)
# People leave `@`, `/` and `?` in passwords unescaped, so one runs to the last `@` before the options.
_PASSWORD = re.compile(r"://[^:/?]*:((?:(?!\?\w+=).)*|(?!\d*\?|\$)[^@/]*)@", re.DOTALL)


class Timestamps(Model):
    url: Text
    """An RFC 3161 authority. Its certificate, or its issuer's, belongs in people/timestamping/."""


_OrEmpty = BeforeValidator(lambda given: {} if given is None else given)


class Cycle(Model):
    """A load that is not the final one, such as a mock load."""

    title: Text | None = None
    connections: Annotated[dict[str, Connection], _OrEmpty] = {}
    """Each replaces the project's connection of that name."""


class Settings(Model):
    project: Text
    connections: Annotated[dict[str, Connection], _OrEmpty] = {}
    cycles: Annotated[dict[Id, Annotated[Cycle, _OrEmpty]], _OrEmpty] = {}
    sponsors: Annotated[
        tuple[Id, ...],
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given or (), str | list[str]),
    ] = ()
    """Who may remove an owner, and revoke or confirm the key of another."""
    ledger: Text | None = None
    """A file or a PostgreSQL URL, in place of the git branch `signoff-ledger`."""
    remote: Text | None = None
    """The URL or name of the git remote that holds that branch. Needed where there are several."""
    alerts: tuple[Text, ...] = ()
    """Apprise URLs."""
    engine: Text = "duckdb"
    """`duckdb`, `spark` for a local master, or a Spark master's or Spark Connect's URL."""
    timestamps: Timestamps | None = None
    url: Text | None = None
    """Where `serve --shared` is reached: `https://HOST`, or `http://localhost:PORT`."""

    def in_cycle(self, name: str | None) -> Self:
        """With the connections of that cycle, or of the final load for None."""
        if name is None:
            return self
        if name not in self.cycles:
            raise SignoffError(f"there is no cycle `{name}`", suggest(name, self.cycles), place="signoff.yaml")
        return self.model_copy(update={"connections": self.connections | self.cycles[name].connections})

    def copybooks_of(self, names: Iterable[str], cycles: Iterable[str]) -> list[str]:
        """Of these connections, in the final load and in those cycles."""
        groups = (self.connections, *(self.cycles[cycle].connections for cycle in cycles))
        named = (group[name] for name in names for group in groups if name in group)
        return sorted({each.copybook for each in named if each.copybook})

    def with_copybooks(self, read: Callable[[str], bytes]) -> Self:
        def laid_out(connection: Connection) -> Connection:
            try:
                return connection.with_copybook(read(connection.copybook)) if connection.copybook else connection
            except SignoffError as error:
                return connection.with_copybook_error(error)

        def filled(connections: Mapping[str, Connection]) -> dict[str, dict[str, Connection]]:
            return {"connections": {name: laid_out(each) for name, each in connections.items()}}

        cycles = {name: cycle.model_copy(update=filled(cycle.connections)) for name, cycle in self.cycles.items()}
        return self.model_copy(update={**filled(self.connections), "cycles": cycles})

    @model_validator(mode="after")
    def _cycles_replace_known_connections(self) -> Self:
        # A misspelt name would leave a mock load reading production.
        for name, cycle in self.cycles.items():
            for unknown in sorted(cycle.connections.keys() - self.connections.keys()):
                cause = f"there is no connection `{unknown}` to replace. {suggest(unknown, self.connections)}"
                raise RuleError(cause, "cycles", name, "connections", unknown)
        return self

    def check_copybooks(self, contract: Contract) -> None:
        for name in contract.connections:
            if name in self.connections:
                self.connections[name].check_copybook()

    def terms_of(self, contract: Contract) -> Terms:
        self.check_copybooks(contract)
        document = contract.document
        return Terms(
            project=self.project,
            contract_id=contract.id,
            digest=sha256(canonical_json(document)),
            document=document,
            connections={name: self.public_connection(name) for name in contract.connections},
        )

    def cycle_terms(self, name: str) -> CycleTerms:
        """A connection whose copybook is broken has no `layout`. No run has read such a one, so none is current."""
        replaced, cycle = self.in_cycle(name), self.cycles[name]
        connections = {each: replaced.public_connection(each) for each in cycle.connections}
        return CycleTerms(name=name, title=cycle.title, connections=connections)

    def public_connection(self, name: str) -> dict[str, Any]:
        """A connection as it is written, without its defaults and without literal secrets."""
        if name not in self.connections:
            raise SignoffError(
                f"there is no connection `{name}`", suggest(name, self.connections), place="signoff.yaml"
            )
        connection = self.connections[name]
        # A driver would take what follows for options, and the mask would hide them from whoever approves.
        password = None if is_odbc(connection.url) else _PASSWORD.search(connection.url)
        if password and re.search(r"\?\w+=", password[1]):
            cause = f"in connection `{name}`, it is unclear where the password ends"
            raise SignoffError(cause, "Write its `?` as %3F, or the password as ${NAME}.", place="signoff.yaml")
        return connection.model_dump(mode="json", exclude_defaults=True) | {"url": masked(connection.url)}


def masked(url: str) -> str:
    """Hide each password, token and key that a URL spells out. A `${NAME}` is no secret, and stays."""
    if is_odbc(url):
        return _masked_attributes(url)
    if password := _PASSWORD.search(url):
        url = _hidden(url, *password.span(1))
    for inner in reversed(list(INNER_PASSWORD.finditer(url, url.find("://") + 1))):
        url = _hidden(url, *inner.span(1))
    for option in reversed(list(_OPTION.finditer(url))):
        if SECRET_OPTION.search(option[1]) and (value := _VALUE.match(url, option.end())):
            url = _hidden(url, *value.span())
    return url


def _masked_attributes(url: str) -> str:
    if VARIABLE.fullmatch(url.partition(":")[2].strip()):
        return url
    try:
        attributes = attributes_of(url)
    except SignoffError as error:
        error.place = "signoff.yaml"
        raise
    for attribute in reversed(attributes):
        if attribute.value and attribute.key not in PUBLIC_KEYS:
            url = _hidden(url, *attribute.span)
    return url


def _hidden(url: str, start: int, end: int) -> str:
    return url if VARIABLE.fullmatch(url, start, end) else url[:start] + MASK + url[end:]


def expand(text: str, escape: Callable[[str], str] = str) -> str:
    """Replace each `${NAME}` with that environment variable. The result may hold secrets."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SignoffError(f"the environment variable {match[1]} is not set", "Set it.", place="signoff.yaml")
        return escape(os.environ[match[1]])

    return VARIABLE.sub(look_up, text)
