"""What all the findings of an analysis or a study have: an origin, caveats, and a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import xarray as xr
from pydantic import PlainValidator

from fpviz.errors import Error

# The type of a field that is saved in a group of its own. `storage.read` gives the context.
Dataset = Annotated[xr.Dataset, PlainValidator(lambda layout, reading: reading.context(layout))]
STOPPED = "stopped"  # The kind of caveat which says that the work did not come to its end.
OUTDATED = "stale"  # And that which says that its kernel or its inputs have changed since.
UNFAITHFUL = "The driver's own build of the untouched kernel gives other bits"


@dataclass(frozen=True)
class Caveat:
    """Something to know before quoting the numbers."""

    kind: str
    message: str
    file: str = ""
    line: int = 0

    @classmethod
    def after(cls, kind: str, message: str, cause: Error) -> Self:
        return cls(kind, f"{message} {cause}", cause.file or "", cause.line or 0)


NORM_ALONE = Caveat(
    "norm alone",
    "This was saved by an earlier fpviz, so its verdict rests on the norm alone. Small "
    "elements, literals, races and the reference itself were not checked. Run it again to check "
    "them.",
)


@dataclass(frozen=True)
class Provenance:
    """What it takes to repeat the analysis."""

    name: str
    # File name → text; the main files first, then their headers.
    sources: dict[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    workload: str = ""
    params: dict[str, int | float] = field(default_factory=dict)
    input_hashes: dict[str, str] = field(default_factory=dict)  # SHA-256 of each buffer's bytes.
    seed: int = 0
    samples: int = 0  # As asked for. Each output's `sample_count` says how many were usable.
    versions: dict[str, str] = field(default_factory=dict)
    device: str = ""
    driver: str = ""
    format: tuple[str, ...] = ()
    rounding: str | None = None
    max_error: float | None = None
    norm_only: bool = False
    keep_inputs: bool = False
    select: str | None = None
    gpu: str | None = None  # Whose tensor cores were emulated, if the kernel uses any.


class Saved:
    """A subclass is a frozen dataclass with a `KIND`, a `provenance` and `caveats`.

    It is plain data: opening or drawing it needs no device and no toolchain. A field that is added
    later needs a default, so that earlier files still open.
    """

    KIND: ClassVar[str]

    if TYPE_CHECKING:  # At run time, a dataclass would take these for its fields' defaults.

        @property
        def provenance(self) -> Provenance: ...

        @property
        def caveats(self) -> tuple[Caveat, ...]: ...

    def save(self, path: str | Path) -> None:
        """Write a NetCDF file. An existing file is replaced only by a complete one."""
        from fpviz.results import storage  # HDF5 is slow to load, and most runs save nothing.

        storage.write(path, self.KIND, self.published(Path(path).parent), self.for_other_readers())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        from fpviz.results import storage

        if (kind := storage.kind_of(path)) != cls.KIND:
            raise Error(f"{path} holds a {kind}, and not a {cls.KIND}.")
        with storage.blaming(path):
            return storage.read(path, cls).opened(Path(path))

    def published(self, folder: Path) -> Self:
        """As it may be stored in that folder: with no absolute path."""
        return self

    def for_other_readers(self) -> dict[str, xr.Dataset]:
        """Groups that repeat some of the manifest, for programs that read only NetCDF."""
        return {}

    def opened(self, path: Path) -> Self:
        """Brings what was read up to date. Raises ValueError if its parts do not fit together."""
        return self

    def with_caveat(self, caveat: Caveat) -> Self:
        return replace(self, caveats=(*self.caveats, caveat))  # type: ignore[type-var]

    def has_caveat(self, kind: str) -> bool:
        return any(caveat.kind == kind for caveat in self.caveats)

    def figures(self) -> dict[str, Any]:
        """A study's charts, each under a short name."""
        return {}

    def attachments(self) -> Iterable[tuple[str, bytes]]:
        """Further files for an export, each with the end of its name."""
        return ()

    def implied_caveats(self) -> list[Caveat]:
        """Those that it records in other ways, and which a caption must spell out."""
        return []

    @property
    def reference(self) -> str:
        """What its errors are measured against."""
        return f"the original's operations in {self.wider_types}"

    @property
    def wider_types(self) -> str:
        if self.has_caveat("float-float reference"):
            return "float-float"
        return "double for half and float, and double-double for double"

    def conditions(self) -> dict[str, str]:
        """The terms on which it was measured. They go wherever a figure or a table goes."""
        origin = self.provenance
        stated = {
            "Device": f"{origin.device}, driver {origin.driver}",
            "Parameters": ", ".join(f"{name} = {value}" for name, value in origin.params.items()),
            # A folder of headers changes no number, and its path is nobody else's business.
            "Options": " ".join(each for each in origin.options if not each.startswith("-I")),
            "Tensor cores": f"the {origin.gpu}'s" if origin.gpu else "",
            "Norm": "an output's error is ‖value − reference‖₂ / ‖reference‖₂",
            "Reference": self.reference,
            "Seed": str(origin.seed),
            "Stochastic samples": "none",
        }
        return {name: value for name, value in stated.items() if value}
