"""Hold the target's constraints against the source's, through the column pairs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from signoff.connect.structure import ForeignKey, GeneratorFault, KeyFlaw, Structure
from signoff.core.contract.names import fold, partner
from signoff.core.contract.tables import Aspect
from signoff.core.errors import SignoffError
from signoff.core.results.findings import Finding
from signoff.engine.plan.demands import Expression, LookUp, ValueMap
from signoff.engine.plan.pairs import Pair

_MOST_CHOICES = 1024
_GENERATOR_FAULTS: Mapping[GeneratorFault, str] = {
    "behind": "The next generated value is not beyond those that were loaded, so inserts will collide.",
    "within_cache": (
        "The loaded values reach into the sequence's cache, and the catalog cannot say whether inserts will collide."
        " Advance the sequence by the size of its cache."
    ),
    "exhausted": "The generator has reached its own limit or the column's, so inserts will fail or collide.",
    "cycles": "The sequence starts again at its limit, so inserts will come to collide.",
    "unpredictable": (
        "What the default makes of its sequence cannot be worked out, so nobody can say whether inserts will collide."
        " Check the sequence, and record that in an exception."
    ),
}
_KEY_FLAWS: Mapping[KeyFlaw, str] = {
    "prefix": "covers only the start of each value",
    "unvalidated": "has not been validated, so the loaded rows may break it",
    "inherited": "does not cover the tables that inherit from it",
}


@dataclass(frozen=True)
class ColumnMap:
    """Where a source table's columns have gone. Names are exact, since two columns may differ in case alone."""

    pairs: Sequence[Pair]
    source_names: Collection[str]
    target_names: Collection[str]
    added: frozenset[str] = frozenset()
    """The folded names of the constant columns that tell several sources apart."""

    @property
    def constants(self) -> set[str]:
        """The target's columns that come from those alone. A constraint may have them too."""
        return {pair.name for pair in self.pairs if pair.reads and not self.reads(pair)}

    @cached_property
    def namesakes(self) -> dict[str, str]:
        """Columns of the target that are not compared, each with the source's column of its name.

        One that has moved to a column of another name has none: what took its name is something else.
        """
        moved = {name for pair in self.pairs if not _is_derived(pair) for name in pair.reads}
        compared = {pair.name for pair in self.pairs}
        return {
            name: source
            for name in self.target_names
            for source in self.source_names
            if name not in compared and source not in moved and fold(source) == fold(name)
            if source == name or (name not in self.source_names and source not in self.target_names)
        }

    def spelt(self, written: Iterable[str]) -> list[str]:
        """As the pairs name them. Several sources may each spell a column in their own way."""
        return [partner(name, self.source_names) or name for name in written]

    def reads(self, pair: Pair) -> set[str]:
        """The label of `unpivot` tells a row's parts apart, as a constant does the sources."""
        return {name for name in pair.reads if fold(name) not in self.added and not pair.is_label}

    def origins(self, name: str) -> set[str]:
        """The source's columns that one of the target stands for."""
        if name in self.namesakes:
            return {self.namesakes[name]}
        return {read for pair in self.pairs if pair.name == name for read in self.reads(pair)}

    def lookups(self, names: Collection[str]) -> list[LookUp]:
        return [lookup for pair in self.pairs if pair.name in names and (lookup := pair.rule.first(LookUp))]

    def of(self, written: Collection[str]) -> list[frozenset[str]]:
        """Each set of the target's columns that stands for those. A key may be kept beside its surrogate."""
        columns = self.spelt(written)
        single = (pair for pair in self.pairs if not pair.aggregate)
        parts = [(pair.name, reads) for pair in single if (reads := self.reads(pair)) and reads <= set(columns)]
        parts += [(name, {source}) for name, source in self.namesakes.items() if source in columns]
        choices: list[tuple[frozenset[str], set[str]]] = [(frozenset(), set())]
        for column in columns:
            choices = [
                choice
                for names, covered in choices
                for choice in (
                    [(names, covered)]
                    if column in covered
                    else [(names | {name}, covered | reads) for name, reads in parts if column in reads]
                )
            ][:_MOST_CHOICES]
        return [names for names, _ in choices]

    def links(self, written: Collection[str]) -> list[frozenset[str]]:
        """As `of`, for an end of a foreign key. A lookup may read more to find its surrogate, such as a date."""
        columns = set(self.spelt(written))
        wider = (pair.name for pair in self.pairs if pair.rule.first(LookUp) and columns < self.reads(pair))
        return [*self.of(written), *(frozenset([name]) for name in wider)]

    def among(self, choices: Collection[frozenset[str]], given: Iterable[str]) -> bool:
        """Whether the target's columns `given` are one of those."""
        return frozenset(given) - self.constants in choices


@dataclass(frozen=True)
class Parent:
    """A table that foreign keys of the source lead to, as the contract compares it."""

    target: str
    columns: ColumnMap


@dataclass
class StructureCheck:
    source: Structure
    target: Structure
    columns: ColumnMap
    parents: Mapping[str, Sequence[Parent]]
    """By the source's name."""
    leads_elsewhere: Callable[[ForeignKey, ForeignKey], bool]
    """Whether names show that the target's key has another parent than the source's, outside the contract."""
    stacked_keys: Sequence[ForeignKey]
    """The foreign keys of the other sources that make the table."""
    notes: list[str] = field(default_factory=list)

    def findings(self, aspects: Collection[Aspect]) -> Iterator[Finding]:
        checks = {
            "primary_key": self._primary_key,
            "unique": self._unique,
            "foreign_keys": self._foreign_keys,
            "not_null": self._not_null,
            "sequences": self._sequences,
        }
        for aspect in aspects:
            for columns, detail in checks[aspect]():
                key: dict[str, str | None] = {"structure": aspect, "columns": ", ".join(sorted(columns))}
                yield Finding(kind="structure_mismatch", key=key, side="target", detail=detail)

    def _carried(self, columns: Sequence[str], what: str) -> list[frozenset[str]]:
        """The sets of the target's columns that could have a constraint. None if it lacks one of them."""
        choices = self.columns.links(columns) if what == "foreign key" else self.columns.of(columns)
        if not choices:
            self.notes.append(f"The source's {what} on {', '.join(columns)} is not checked: the target lacks a column.")
        return choices

    def _primary_key(self) -> Iterator[tuple[Collection[str], str]]:
        if not (key := self.source.primary_key):
            return
        if not self.target.primary_key:
            yield next(iter(self.columns.of(key)), key), "The target has no primary key."
        elif (choices := self._carried(key, "primary key")) and not self.columns.among(
            choices, self.target.primary_key
        ):
            yield choices[0], f"The target's primary key is {', '.join(self.target.primary_key)} instead."
        elif (flaw := self.target.flaws.get(self.target.primary_key)) and flaw != self.source.flaws.get(key):
            yield self.target.primary_key, f"The target's primary key {_KEY_FLAWS[flaw]}."

    def _unique(self) -> Iterator[tuple[Collection[str], str]]:
        keys = [key for key in (self.target.primary_key, *self.target.unique) if key]
        for columns in self.source.unique:
            if not (choices := self._carried(columns, "unique constraint")):
                continue
            # What is unique in fewer columns, or in the start of each value, is unique in more.
            fitting = [key for key in keys if any(set(key) - self.columns.constants <= choice for choice in choices)]
            fair = (None, "prefix", self.source.flaws.get(columns))
            if not fitting:
                yield choices[0], "The target does not keep these unique."
            elif all(self.target.flaws.get(key) not in fair for key in fitting):
                yield choices[0], f"The target's unique key {_KEY_FLAWS[self.target.flaws[fitting[0]]]}."
            elif self.source.flaws.get(columns) == "prefix":
                index = f"The source's unique index on {', '.join(columns)}"
                self.notes.append(f"{index} {_KEY_FLAWS['prefix']}. Only whole values are demanded to be unique.")
        for name in self.source.uncheckable:
            self.notes.append(f"The source's unique index {name} is not checked: it has a condition or an expression.")

    def _foreign_keys(self) -> Iterator[tuple[Collection[str], str]]:
        # One key of the target cannot stand for keys to two parents. Those whose names tell choose first.
        taken: dict[ForeignKey, str] = {}
        for ours in sorted(
            self.source.foreign_keys,
            key=lambda key: not any(_named_alike(key, each) for each in self.target.foreign_keys),
        ):
            if not (choices := self._carried(ours.columns, "foreign key")):
                continue
            alike = [
                theirs
                for theirs in self.target.foreign_keys
                if (theirs.enforced or not ours.enforced) and self.columns.among(choices, theirs.columns)
            ]
            right = [
                key for key in alike if taken.get(key, ours.parent) == ours.parent and self._same_parent(ours, key)
            ]
            right = [theirs for theirs in right if _named_alike(ours, theirs)] or right
            if not alike:
                yield choices[0], f"The target enforces no foreign key like the source's to {ours.parent}."
            elif not right:
                yield choices[0], f"The target's foreign key leads {_route(alike[0])}; the source's {_route(ours)}."
            elif fault := self._unchecked(ours, right):
                yield choices[0], fault
            if right and ours.parent not in self.parents:
                taken[right[0]] = ours.parent
                if not _named_alike(ours, right[0]):
                    self.notes.append(
                        f"The target's foreign key {_route(right[0])} is taken for the source's {_route(ours)}."
                        " The contract does not compare those parents."
                    )

    def _unchecked(self, ours: ForeignKey, right: Sequence[ForeignKey]) -> str | None:
        if not ours.validated:
            return None
        if not (validated := [theirs for theirs in right if theirs.validated]):
            return f"The target's foreign key {_KEY_FLAWS['unvalidated']}."
        if not (orphans := min(theirs.orphans() for theirs in validated)):
            return None
        # A source that was loaded in the same way may hand on orphans of its own.
        columns = self.columns.spelt(ours.columns)
        stacked = (key for key in self.stacked_keys if self.columns.spelt(key.columns) == columns)
        inherited = sum(key.orphans() for key in (ours, *stacked))
        if orphans <= inherited:
            return None
        return (
            "The target's foreign key was not checked when the rows were loaded."
            f" Rows without a parent: {orphans:,} in the target, and {inherited:,} in the source."
        )

    def _same_parent(self, ours: ForeignKey, theirs: ForeignKey) -> bool:
        if ours.parent in self.parents:
            return any(
                theirs.parent == parent.target and self._same_parent_columns(ours, theirs, parent.columns)
                for parent in self.parents[ours.parent]
            )
        # Another contract may have renamed it, but it cannot be what this one has made of another table.
        if any(theirs.parent == parent.target for parents in self.parents.values() for parent in parents):
            return False
        if set(map(fold, ours.parent_columns)) == set(map(fold, theirs.parent_columns)):
            by_name = ColumnMap((), ours.parent_columns, theirs.parent_columns)
            if self._is_crossed(ours, theirs, by_name):
                return False
        return not self.leads_elsewhere(ours, theirs)

    def _same_parent_columns(self, ours: ForeignKey, theirs: ForeignKey, parent: ColumnMap) -> bool:
        lookups = self.columns.lookups(theirs.columns)
        # The parent's own table may leave out the surrogate that the child's lookup finds.
        surrogates = {name for name in theirs.parent_columns if not parent.origins(name)}
        if surrogates and set(map(fold, theirs.parent_columns)) == {fold(lookup.end) for lookup in lookups}:
            return True
        choices = parent.links(ours.parent_columns)
        # Where the parent keeps its old key beside a surrogate, each kind of column must lead to its own kind.
        choices = [choice for choice in choices if bool(parent.lookups(choice)) == bool(lookups)] or choices
        is_among = not choices or parent.among(choices, theirs.parent_columns)
        return is_among and not self._is_crossed(ours, theirs, parent)

    def _is_crossed(self, ours: ForeignKey, theirs: ForeignKey, parent: ColumnMap) -> bool:
        """Whether a column of the target's key leads to the partner of another."""
        links = list(zip(self.columns.spelt(ours.columns), parent.spelt(ours.parent_columns), strict=True))
        for own, far in zip(theirs.columns, theirs.parent_columns, strict=True):
            leading_there = {start for start, end in links if end in parent.origins(far)}
            if leading_there and not leading_there & self.columns.origins(own):
                return True
        return False

    def _not_null(self) -> Iterator[tuple[Collection[str], str]]:
        required = set(self.columns.spelt(self.source.not_null))
        names = [
            pair.name for pair in self.columns.pairs if set() < self.columns.reads(pair) <= required and _keeps(pair)
        ]
        names += sorted(name for name, source in self.columns.namesakes.items() if source in required)
        for name in names:
            if name not in self.target.not_null:
                yield [name], "The target allows NULL, and the source does not."

    def _sequences(self) -> Iterator[tuple[Collection[str], str]]:
        for side, structure in (("source", self.source), ("target", self.target)):
            for name in structure.hidden_defaults:
                cause = f"`sequences` cannot be checked, since the {side} hides the default of `{name}`"
                raise SignoffError(cause, "Grant the reader VIEW DEFINITION on the table and its sequences.")
        for name, find_fault in self.target.generated.items():
            fault = find_fault()
            # A number that may repeat, such as that of a day's tickets, may be meant to start again.
            if fault and (fault != "cycles" or (name,) in (self.target.primary_key, *self.target.unique)):
                yield [name], _GENERATOR_FAULTS[fault]
        generated = {*self.target.generated, *self.target.self_numbering}
        for name in self.source.generated:
            if (choices := self.columns.of([name])) and not any(choice <= generated for choice in choices):
                yield choices[0], "The source generates this key, and the target does not."


def bare_name(table: str) -> str:
    """Folded, and without its schema."""
    return fold(table.rpartition(".")[2])


def _named_alike(ours: ForeignKey, theirs: ForeignKey) -> bool:
    return bare_name(ours.parent) == bare_name(theirs.parent)


def _route(key: ForeignKey) -> str:
    return f"from ({', '.join(key.columns)}) to {key.parent} ({', '.join(key.parent_columns)})"


def _is_derived(pair: Pair) -> bool:
    return isinstance(pair.rule.conversion, LookUp | Expression)


def _keeps(pair: Pair) -> bool:
    """Whether its transform turns no value into NULL."""
    mapped = pair.rule.first(ValueMap)
    return not pair.rule.first(Expression) and not (mapped and any(target is None for _, target in mapped.pairs))
