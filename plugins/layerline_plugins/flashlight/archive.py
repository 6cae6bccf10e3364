"""The classes and pointers of a cereal file, with Flashlight's arrays and base classes."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar, cast

import attrs

from layerline import Error, Plugins, UnknownNameError
from layerline.text import counted, shortened

from .arrays import TYPES, TYPES_OF_0_4, Array, item_bytes, tensor_of
from .cursor import MAX_ITEMS, Cursor, Refusal
from .lines import Holder, Line

V = TypeVar("V")

MAX_NESTING = 40
MAX_MODULES = 200_000
MAX_CLASSES = 1000

_NEW = 0x80000000
_DECLARED = 0x40000000
_DATA, _GRADIENT = "the data of a Variable", "the gradient of a Variable"
_CLASS_NAME = re.compile(r"[A-Za-z_][\w:<>, ]{0,200}", re.ASCII)


@attrs.frozen
class _Shared:
    """An object that later pointers may name again. It holds `modules` modules, nested `height` deep."""

    kind: str
    value: Any
    modules: int
    height: int


class Archive(Cursor):
    """A checkpoint that is being read. The importer of a class reads its fields from here, in the order saved.

    `saved_on` is the day on which a training run was saved. `dialect` is the user's choice or, once a class has
    called for one, that dialect. `has_shapes` says that the file is of Flashlight 0.4 or later.
    """

    def __init__(self, file: BinaryIO, plugins: Plugins, dialect: str | None, has_shapes: bool = False) -> None:
        super().__init__(file)
        self.has_shapes = has_shapes
        self.dialect = dialect
        self.saved_on: datetime.date | None = None
        self._plugins = plugins
        self._importers = plugins.registry("flashlight_classes")
        self._notes: dict[str, None] = {}
        self._versions: dict[str, int] = {}
        self._names: dict[int, str] = {}
        self._objects: dict[int, _Shared | None] = {}
        self._inside: list[str] = []
        self._modules = 0
        self._deepest = 0

    def note(self, text: str) -> None:
        """Tell the user, once, what was assumed or left out."""
        self._notes[text] = None

    def version(self, name: str, newest: int = 0) -> int:
        """Begin the class `name`, and give its version. One past `newest` may hold more fields, so it is refused."""
        if name not in self._versions:
            self._versions[name] = self.u32()
        if self._versions[name] > newest:
            raise self.refusal(
                f"{name} has version {self._versions[name]}, and the newest known is {newest}; "
                "the file is damaged, or from a later Flashlight"
            )
        return self._versions[name]

    def module_base(self) -> list[Array]:
        """Read the base class `Module`, and give its parameters."""
        self.version("Module")
        parameters = self.many(self.variable)
        self.flag()
        return parameters

    def unary_base(self) -> list[Array]:
        """Read the base class `UnaryModule`, and give its parameters."""
        self.version("UnaryModule")
        return self.module_base()

    def container_base(self) -> tuple[list[Array], list[Line]]:
        """Read the base class `Container`. Gives the parameters, among them its children's, and the children."""
        self.version("Container")
        parameters = self.module_base()
        children = self.many(self.module)
        self.many(lambda: (self.i32(), self.i32(), self.i32()))
        return parameters, children

    def exactly(self, count: int, items: list[V], noun: str = "parameter") -> list[V]:
        """`items`, if there are `count` of them."""
        if len(items) != count:
            raise self.damaged(f"the settings call for {counted(count, noun)}, not {len(items):,}")
        return items

    def sizes(self, missing: tuple[int, ...] = (1, 1, 1, 1)) -> list[int]:
        """An `af::dim4` or an `fl::Shape`, as four sizes. `missing` gives those of the axes that a shape lacks."""
        if not self.has_shapes:
            return [self.i64() for _ in range(4)]
        self.version("Shape")
        if len(sizes := self.many(self.i64)) > 4:
            raise self.refusal(f"a shape has {len(sizes):,} axes, and a tensor here has four")
        return [*sizes, *missing[len(sizes) :]]

    def element_type(self) -> str:
        """The type of a tensor's values, such as "f32"."""
        return self.choice("type of the array", TYPES_OF_0_4 if self.has_shapes else TYPES)

    def array(self) -> Array:
        self.version("array")
        sizes, type = self.sizes(), self.element_type()
        length = self.i64()
        if min(sizes) < 0 or length != math.prod(sizes) * item_bytes(type):
            raise self.damaged(f"an array of {tuple(sizes)} in {type} cannot have {length:,} bytes")
        if length > self._bytes_left:
            raise self._too_short(f"an array of {length:,} bytes")
        return Array(tuple(reversed(sizes)), type, self._file.seek(length, 1) - length)

    def values(self, array: Array) -> list[float]:
        """The numbers in a small array, for an importer that must look at them."""
        if array.size > MAX_ITEMS:
            raise self.refusal(f"a setting has {array.size:,} numbers, which is past the limit of {MAX_ITEMS:,}")
        position = self._file.tell()
        values: list[float] = tensor_of(array, self._file).flatten().tolist()
        self._file.seek(position)
        return values

    def variable(self) -> Array:
        def member(name: str, read: Callable[[], object], other: str) -> object:
            return self._shared_object(name, lambda: (self.version(name), read())[1], other)

        # Older cereal knows objects by address, so the short-lived empty weight under a weight norm may get the number
        # of an earlier object of the other kind.
        self.version("Variable")
        array = member(_DATA, self.array, _GRADIENT)
        member(_GRADIENT, self.flag, _DATA)
        return array if isinstance(array, Array) else Array((1, 1, 1, 0), "f32", 0)

    def module(self, declared: str | None = None) -> Line:
        """Follow a pointer to a module. `declared` is the class of the C++ field, where that is not `Module`."""
        name = self._class_name(declared)
        if declared and last_part(name) != declared:
            raise self.damaged(f"a {declared} belongs here, not a {name}")
        return self._module(name)

    def _module(self, name: str) -> Line:
        self._inside.append(name)
        line = self._shared_object(last_part(name), lambda: self._run_importer(name))
        self._inside.pop()
        return line

    def _class_name(self, declared: str | None) -> str:
        number = self.u32()
        if number & _NEW:
            name = self.string()
            if not _CLASS_NAME.fullmatch(name):
                raise self.damaged(f"{shortened(name)!r} is not the name of a class")
            if len(self._names) >= MAX_CLASSES:
                raise self.refusal(f"the file names more than the limit of {MAX_CLASSES:,} classes")
            self._names[number ^ _NEW] = name
            return name
        if number == _DECLARED and declared:
            return declared
        if number not in self._names:
            raise self.damaged(
                f"a pointer names class {number}, which has not occurred" if number else "a module is null"
            )
        return self._names[number]

    def _run_importer(self, name: str) -> Line:
        self._count_modules(1, 0)
        try:
            importer = self._importers[last_part(name)]
        except UnknownNameError as error:
            message = f"no installed plugin imports the class {name}"
            raise Refusal(message, notes=error.notes, help=error.diagnostic.help) from None
        try:
            line = importer(self)
        except (Error, OSError):
            raise
        except Exception as error:
            raise self.refusal(f"the importer of {name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(line, Line):
            raise self.refusal(f"the importer of {name} must return a Line, not {type(line).__name__}")
        if not isinstance(line, Holder):
            # One deep recurrent layer costs as much to name and build as hundreds of others.
            self._count_modules(len(line.weights) // 8, 0)
        return line

    def _shared_object(self, kind: str, read: Callable[[], V], stale_kind: str | None = None) -> V:
        number = self.u32()
        if number & _NEW:
            if number ^ _NEW in self._objects:
                raise self.damaged(f"two objects have the number {number ^ _NEW}")
            self._objects[number ^ _NEW] = None
            modules, deepest, self._deepest = self._modules, self._deepest, len(self._inside)
            value = read()
            height = self._deepest - len(self._inside)
            self._objects[number ^ _NEW] = _Shared(kind, value, self._modules - modules, height)
            self._deepest = max(deepest, self._deepest)
            return value
        if number not in self._objects:
            raise self.damaged(f"a pointer names object {number}, which has not occurred")
        earlier = self._objects[number]
        if earlier is None:
            raise self.damaged(f"object {number} holds itself")
        if earlier.kind not in (kind, stale_kind):
            raise self.damaged(f"a pointer to {kind} names object {number}, which is {earlier.kind}")
        # A few pointers can stand for a vast network, so each counts for all that it leads to.
        self._count_modules(earlier.modules, earlier.height)
        return cast(V, earlier.value)

    def _count_modules(self, modules: int, height: int) -> None:
        self._modules += modules
        self._deepest = max(self._deepest, len(self._inside) + height)
        if self._modules > MAX_MODULES:
            raise self.refusal(f"the network has more than the limit of {MAX_MODULES:,} modules")
        if self._deepest > MAX_NESTING:
            raise self.refusal(f"modules are nested deeper than the limit of {MAX_NESTING}")


def last_part(name: str) -> str:
    """A class's name without its namespace, which differs between releases while the layout does not."""
    return name.rpartition("::")[2]
