"""How an option is declared and checked."""

import difflib
import math
import os
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, TypeVar, cast, dataclass_transform

from cbptool.errors import UsageError, quote

O = TypeVar("O", bound="Options")  # noqa: E741


@dataclass(frozen=True)
class Spec:
    """An option's type, limits and help."""

    kind: type  # bool, int, float, str, tuple (of names) or os.PathLike
    help: str
    group: str
    choices: tuple[str, ...] = ()  # For a number: the words that are allowed as well.
    low: float = 0
    high: float = math.inf
    span: int = 0  # If a range such as 2-12 may stand for the number: the highest end that it may have.
    flag: str = ""
    metavar: str = ""
    recorded: bool = True  # False for what cannot change the result.


def option(default: Any, kind: type, help: str, group: str, **more: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(kind, help, group, **more)})


def keywords(named: Mapping[str, Any]) -> dict[str, Any]:
    """Options named as a plan names them, under their Python names: `from`, a reserved word, becomes `from_`."""
    return {"from_" if name == "from" else name: value for name, value in named.items()}


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f"; did you mean {quote(close[0])}?" if close else ""


def _number(spec: Spec, flag: str, value: Any) -> int | float:
    if spec.choices and isinstance(value, str) and value.removeprefix("-").isdecimal():
        value = int(value)
    kind = Integral if spec.kind is int else Real
    if isinstance(value, kind) and not isinstance(value, bool):
        with suppress(OverflowError):  # From an integer that no float can hold.
            number: int | float = spec.kind(value)
            if spec.low <= number <= spec.high and number != math.inf:
                return number
    noun = "a whole number" if spec.kind is int else "a number"
    limits = f"from {spec.low:,g} to {spec.high:,.10g}" if spec.high < math.inf else f"of at least {spec.low:g}"
    words = "".join(f", or {word}" for word in spec.choices)
    raise UsageError(f"{flag} must be {noun} {limits}{words}, not {quote(value)}")


def span_of(value: Any) -> range | None:
    """The numbers of a range such as 2-12, with both its ends."""
    ends = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", value) if isinstance(value, str) else None
    return range(int(ends[1]), int(ends[2]) + 1) if ends else None


def _checked(spec: Spec, flag: str, value: Any) -> Any:
    if isinstance(value, str) and value in spec.choices:
        return value
    if spec.span and (span := span_of(value)) is not None:
        if not span or span[0] < spec.low or span[-1] > spec.span:
            raise UsageError(f"{flag} {value}: a range must rise, within {spec.low:g} to {spec.span}, as 2-12 does")
        return value
    if spec.kind in (int, float):
        return _number(spec, flag, value)
    if spec.choices:
        raise UsageError(f"{flag} must be one of {', '.join(spec.choices)}, not {quote(value)}")
    if spec.kind is bool:
        if value not in (True, False):
            raise UsageError(f"{flag} must be true or false, not {quote(value)}")
        return bool(value)
    if spec.kind is tuple:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(str(item) for item in (value if several else [value]))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if spec.kind is str else value


@cache
def _declared(kind: Any) -> dict[str, tuple[Spec, Any]]:
    return {item.name: (item.metadata["spec"], item.default) for item in fields(kind)}


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Frozen:
    def __init_subclass__(cls) -> None:
        # Each generated method costs start-up time, and options are never compared. So does a generated docstring.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


class Options(_Frozen):
    """A set of options, as a frozen dataclass. Making one checks it."""

    def __new__(cls, **values: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_given"] = [name for name, value in values.items() if value is not None]
        return made

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.given()})"

    def __post_init__(self) -> None:
        for name, (spec, default) in self.declared().items():
            value = getattr(self, name)
            if value is not default:
                checked = default if value is None else _checked(spec, self.flag(name), value)
                object.__setattr__(self, name, checked)
        self.check()

    def check(self) -> None:
        """Refuse options that contradict each other."""

    @classmethod
    def declared(cls) -> dict[str, tuple[Spec, Any]]:
        """Each option's declaration and default."""
        return _declared(cast(Hashable, cls))

    @classmethod
    def flag(cls, name: str) -> str:
        return cls.declared()[name][0].flag or "--" + name.replace("_", "-")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From keywords, refusing an unknown one with a suggestion."""
        for name in values:
            if name not in cls.declared():
                raise UsageError(f"there is no option {quote(name)}{suggestion(name, cls.declared())}")
        return cls(**values)

    def given(self) -> dict[str, Any]:
        """The options that were set, even if to their defaults. None sets nothing."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    def non_default(self) -> dict[str, Any]:
        values = ((name, getattr(self, name), default) for name, (_, default) in self.declared().items())
        return {name: value for name, value, default in values if _differs(value, default)}

    def recorded(self) -> dict[str, Any]:
        """The options that decide the result, as JSON."""
        names = [name for name, (spec, _) in self.declared().items() if spec.recorded]
        return {name: _plain(getattr(self, name)) for name in names}

    def narrowed(self, kind: type[O], **changes: Any) -> O:
        """Those options that another set has too."""
        given, own = self.given(), self.declared()
        shared = (name for name in kind.declared() if name in own)
        kept = (name for name in shared if name in given or own[name][1] != kind.declared()[name][1])
        return kind(**{name: getattr(self, name) for name in kept} | changes)

    def changed(self, **changes: Any) -> Self:
        return self.narrowed(type(self), **changes)

    @classmethod
    def words(cls, values: Mapping[str, Any]) -> list[str]:
        """The command-line words for those of `values` that differ from the defaults."""
        words = []
        for name, value in values.items():
            if name not in cls.declared() or value is None or not _differs(value, cls.declared()[name][1]):
                continue
            flag = cls.flag(name)
            if isinstance(value, bool):
                words.append(flag if value else flag.replace("--", "--no-"))
            else:
                items = value if isinstance(value, list | tuple) else [value]
                words += [word for item in items for word in (flag, str(item))]
        return words


def _differs(value: Any, default: Any) -> bool:
    return value is not None if default is None else bool(value != default)


def _plain(value: Any) -> Any:
    """Arrays and data sets that were passed in place of files are only named."""
    if isinstance(value, tuple):
        return list(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"
