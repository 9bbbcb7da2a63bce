"""How an option is declared, and how a public call takes a class of them as its keywords."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload

from sparkfair.errors import OptionError, explained_by, unknown

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:  # only type checkers read it, and Python 3.10 lacks it

    def dataclass_transform(**_: Any) -> Any:
        return lambda declared: declared


Given = TypeVar("Given")
Held = TypeVar("Held")
Declared = TypeVar("Declared")
First = TypeVar("First")
Second = TypeVar("Second")
Returned = TypeVar("Returned")
Keywords = ParamSpec("Keywords")


class Kind(NamedTuple):
    """What an option takes."""

    read: Callable[[str, Any], Any]
    """Gives the option's value from its name and what the user wrote, or raises `OptionError`."""
    annotation: str
    form: str | None = None
    """Its shape on the command line: see `cli.flags`. None if it has no flag."""


class Read(Generic[Given, Held]):
    """An option that is `Given` in one type and then held as a `Held`. None always means its default."""

    def __init__(self, kind: Kind, help: str, default: Any = None, *, required: bool = False, flag: str = "") -> None:
        self.kind, self.help, self.default, self.required, self.flag = kind, help, default, required, flag

    def __set_name__(self, owner: type[Options], name: str) -> None:
        self.name, self.owner = name, owner

    def __get__(self, options: object, owner: type) -> Held:
        if options is None:  # dataclasses read the default here, and refuse one that can change
            return None if isinstance(self.default, dict) else self.default  # type: ignore[return-value]
        return vars(options)[self.name]

    def __set__(self, options: object, value: Given | None) -> None:
        unset = value is None or value is self.default
        vars(options)[self.name] = self.default if unset else self.kind.read(self.name, value)

    @property
    def description(self) -> str:
        if self.default in (None, "", (), {}, (None, None)) or isinstance(self.default, bool):
            return self.help
        shown = " ".join(map(str, self.default)) if isinstance(self.default, tuple) else self.default
        return f"{self.help} (default: {shown})"


class Option(Read[Held, Held]):
    """An option that is held in the type in which it is given."""


@dataclass_transform(kw_only_default=True, eq_default=False)
class Options:
    """A subclass is a dataclass of options, all checked when it is made. Subclasses combine by inheritance."""

    topic: ClassVar[str] = "options"
    """The heading of this class's own options in `--help`."""
    refused: ClassVar[Mapping[str, str]] = {}
    """Why a name that a user may well try is no option here."""

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(kw_only=kw_only, eq=False, repr=False)(cls)

    def __new__(cls, *positional: Any, **keywords: Any) -> Any:
        declared = cls.declarations()
        for name in keywords.keys() - declared.keys():
            raise OptionError(cls.refused[name] if name in cls.refused else unknown("option", name, declared))
        options = super().__new__(cls)
        written = dict(zip(declared, positional, strict=False)) | keywords
        vars(options)["_given"] = tuple(name for name in declared if written.get(name) is not None)
        return options

    def __post_init__(self) -> None:
        """Subclasses add the checks that involve several options."""
        for name, option in self.declarations().items():
            if option.required and vars(self)[name] in (None, ()):
                raise OptionError(f"Give `{name}`: {option.help}.")

    def __repr__(self) -> str:
        held = {name: getattr(self, name) for name in self.declarations()}
        shown = (f"{name}={value!r}" for name, value in held.items() if value != self.declarations()[name].default)
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    @functools.cache
    def declarations(cls) -> dict[str, Read[Any, Any]]:
        """The options of each base in turn, and then this class's own."""
        inherited = [name for base in cls.__bases__ if issubclass(base, Options) for name in base.declarations()]
        found = {name: inspect.getattr_static(cls, name) for name in (*inherited, *vars(cls))}
        return {name: option for name, option in found.items() if isinstance(option, Read)}

    def given(self, *wanted: str | type[Options], **others: Any) -> dict[str, Any]:
        """The options that the user set: all, or those `wanted`, by name or by their class. Then any `others`."""
        names = [name for each in wanted for name in ([each] if isinstance(each, str) else each.declarations())]
        return {name: getattr(self, name) for name in vars(self)["_given"] if name in names or not wanted} | others

    def part(self, declared: type[Declared]) -> Declared:
        """Only the options of one of the classes that this one combines."""
        return declared(**self.given(declared))  # type: ignore[arg-type]


class takes(Generic[Keywords, Declared]):
    """Decorates a function whose last parameter is an `Options`, so that callers give those options as keywords.

    `inspect.signature`, `help`, editors and type checkers all see them.
    """

    def __init__(self, declared: Callable[Keywords, Declared]) -> None:
        self._declared: Any = declared

    @overload
    def __call__(
        self, function: Callable[[First, Declared], Returned]
    ) -> Callable[Concatenate[First, Keywords], Returned]: ...

    @overload
    def __call__(
        self, function: Callable[[First, Second, Declared], Returned]
    ) -> Callable[Concatenate[First, Second, Keywords], Returned]: ...

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        *leading, _ = signature.parameters.values()

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            named = [keywords.pop(each.name) for each in leading[len(arguments) :] if each.name in keywords]
            if len(arguments) + len(named) < len(leading):
                raise TypeError(f"{function.__qualname__}() needs {' and '.join(each.name for each in leading)}")
            with explained_by((*arguments, *named)):
                options = self._declared(*arguments[len(leading) :], **keywords)
                self.check((*arguments, *named)[0])
                return function(*arguments[: len(leading)], *named, options)

        call.__signature__ = signature.replace(parameters=[*leading, *self._parameters()])  # type: ignore[attr-defined]
        call.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{described(self._declared)}"
        return call

    def check(self, first: object) -> None:
        """A subclass can refuse the first argument."""

    def _parameters(self) -> list[inspect.Parameter]:
        kinds = inspect.signature(self._declared.__init__).parameters
        return [
            kinds[name].replace(annotation=option.kind.annotation)
            for name, option in self._declared.declarations().items()
        ]


def described(declared: type[Options]) -> str:
    """The options, for a docstring."""
    lines = (f"{name}: {option.description}." for name, option in declared.declarations().items())
    return "\n".join(
        ["Options:", *(textwrap.fill(line, 110, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)]
    )
