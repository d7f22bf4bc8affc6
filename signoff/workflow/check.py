"""Validate contracts without reading data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.contract.model import Contract
from signoff.core.contract.names import fold
from signoff.core.contract.tables import Relation
from signoff.core.errors import SignoffError, suggest
from signoff.engine.contract_check import check_contract
from signoff.project.folder import CONTRACTS, Project

if TYPE_CHECKING:
    from signoff.draft.mapping.check import MappingCheck


@dataclass(frozen=True)
class CheckedContract:
    contract: Contract
    name: str
    keyless: tuple[str, ...]
    """Approvers who have no certificate yet."""


@dataclass(frozen=True)
class CheckReport:
    contracts: Sequence[CheckedContract]
    mapping: "MappingCheck | None" = None

    @property
    def ok(self) -> bool:
        return not (self.mapping and self.mapping.having("not_followed"))


def check(project: Project, *names: str, mapping: Path | None = None) -> CheckReport:
    """An invalid contract is an error. With `mapping`, each line of that sheet is held against the contracts."""
    files = project.contracts(*names)
    if not files:
        raise SignoffError(f"there is no contract in {CONTRACTS}/", "Write one, or let `signoff draft` do it.")
    checked = []
    for file in files:
        check_contract(file.contract)
        project.referred(file)
        for name in file.contract.connections:
            if name not in (known := file.settings.connections):
                raise SignoffError(f"signoff.yaml has no connection `{name}`", suggest(name, known), place=file.name)
        for cycle in (None, *file.settings.cycles):
            file.settings.in_cycle(cycle).check_copybooks(file.contract)
        keyless = tuple(person for person in file.contract.approvers if not project.certificate(person).exists())
        checked.append(CheckedContract(file.contract, file.name, keyless))
    return CheckReport(checked, _against(mapping, project, checked, all_in_use=not names) if mapping else None)


def _against(path: Path, project: Project, checked: Sequence[CheckedContract], *, all_in_use: bool) -> "MappingCheck":
    # These load the engine, which a plain check seldom needs.
    from signoff.draft.mapping.check import check_mapping
    from signoff.draft.mapping.sheet import read_mapping
    from signoff.engine.stage.sources import opened_sources
    from signoff.workflow.scope import contracts_in_scope

    mapping, in_use = read_mapping(path, project.warn), contracts_in_scope(project)
    contracts = in_use if all_in_use else [each.contract for each in checked]
    sides = (relation for contract in contracts for table in contract.tables for _, relation in contract.sides(table))
    names = dict.fromkeys(str(relation.connection) for relation in sides)
    unread: dict[str | None, SignoffError] = {}
    with opened_sources(names, project.settings.connections, project.root) as sources:

        @cache
        def columns_of(relation: Relation) -> set[str] | None:
            try:
                schema = sources.of(relation).describe(relation)
            except SignoffError as error:
                unread.setdefault(relation.connection, error)
                return None
            return None if schema.headerless else {fold(column.name) for column in schema.columns}

        found = check_mapping(mapping, contracts, in_use, columns_of)
    # A contract is often checked where its data cannot be reached, or before the target exists.
    for name, error in unread.items():
        project.warn(f"The sheet's fields were not all looked up in `{name}`: {error.public}")
    return found
