"""How much a study measures."""

from dataclasses import dataclass

from fpviz.studies.trsm.model import Precision


@dataclass(frozen=True)
class Scope:
    precisions: tuple[Precision, ...] = (16, 32, 64)  # Those that the device lacks are left out.
    blocks: tuple[int, ...] = (8, 16, 32, 64, 128)

    # Errors and blame.
    order: int = 200
    conditions: tuple[float, ...] = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6)

    # Times, of systems with as many right-hand sides as rows.
    size: int = 500
    other_sizes: tuple[int, ...] = (128, 1024)
    tiles: tuple[int, ...] = (1, 4, 8)
    lanes: tuple[int, ...] = (1, 8, 16)
    groups: tuple[tuple[int, int], ...] = ((1, 4), (4, 4), (16, 1), (16, 4), (64, 1))
    rounds: int = 5
    tune_clblast: bool = True


# For someone who is waiting.
BRIEF = Scope(
    precisions=(32, 64),
    order=100,
    size=250,
    other_sizes=(),
    tiles=(4, 8),
    lanes=(1, 16),
    groups=((4, 4), (16, 1)),
    tune_clblast=False,
)
