"""Every run that an analysis may ask for, known before any is made so that a job can hold them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fpviz.analysis.planning.plan import AS_WRITTEN, Plan
from fpviz.analysis.planning.recipes import AUDIT, NATIVE, NATIVE_UNFUSED, UNOPTIMISED
from fpviz.compiler.ir.formats import Mode, Rounding, parse_format
from fpviz.compiler.passes.arithmetic.emulate import encode_row
from fpviz.compiler.passes.shadows.amendments import BLUR, FIRST_LITERAL, LITERAL_STOP, MOVE, SEED
from fpviz.runtime.job import Seeds, Task
from fpviz.runtime.timing import Method

REPEATS = 3  # Further runs of the driver's build, to see whether it agrees with itself.
ORDERS = 4  # Runs in which the work-items come in other orders.
MOST_GROUPS = 64  # Up to this many sites are blamed one by one, and more in as many groups.

MOVES = 4  # Runs on inputs that are moved by one rounding.
EVERY_LITERAL = range(2**32 - 1)
# Bytes for what is unset. As floats, they are large, NaN, large and negative, and zero.
FILLS = (0x7B, 0xFF, 0xFB, 0x00)

Tables = dict[str, dict[str, list[int]]]


def _by_kernel(plan: Plan, rows: Sequence[list[int]]) -> dict[str, list[int]]:
    tables: dict[str, list[int]] = {kernel: [] for kernel in plan.job["tile_sizes"]}
    for site, words in sorted(zip(plan.sites, rows, strict=True), key=lambda pair: pair[0].index):
        tables[site.kernel] += words
    return tables


def format_tables(plan: Plan, rounding: Rounding) -> Tables:
    if not plan.settings.emulates:
        return {}
    everywhere = rounding.mode is not Mode.NEAREST
    rows = [
        encode_row(parse_format(s.format), rounding, s.emulated or everywhere) for s in plan.sites
    ]
    return {"formats": _by_kernel(plan, rows)}


def _keys(plan: Plan, count: int) -> list[int]:
    seed = np.random.SeedSequence(plan.settings.seed, spawn_key=(0,))
    return [int(key) for key in seed.generate_state(count, np.uint64)]


def like_the_value(plan: Plan, name: str, build: str, tables: Tables | None = None) -> Task:
    """A run that computes the very values of the shadow run, random draws included."""
    tables = format_tables(plan, plan.settings.value_rounding) | (tables or {})
    return Task(
        name=name, build=build, key=_keys(plan, 1)[0], fetch=True, after="shadow", tables=tables
    )


def chosen_table(plan: Plan, rows: Sequence[int]) -> dict[str, list[int]]:
    chosen = set(rows)
    return _by_kernel(plan, [[int(row in chosen)] for row in range(len(plan.sites))])


def labelled(plan: Plan, build: str) -> Task:
    """A run in which each site knows its row, counted from 1."""
    labels = _by_kernel(plan, [[row + 1] for row in range(len(plan.sites))])
    return like_the_value(plan, build, build, {"chosen": labels})


def experiment(plan: Plan, build: str, rows: Sequence[int]) -> Task:
    table = chosen_table(plan, rows)
    return like_the_value(plan, f"{build} {rows[0]}-{rows[-1]}", build, {"chosen": table})


def vanishing(plan: Plan, row: int) -> Task:
    """A blame run with only the residuals of this site's absorbed terms and range errors."""
    normal = max(plan.sites[row].arithmetic.smallest_normal, 2.0**-148)
    word = int(np.float32(normal).view("u4"))
    table = _by_kernel(plan, [[word if other == row else 0] for other in range(len(plan.sites))])
    return like_the_value(plan, f"vanishing {row}", "blame", {"chosen": table})


def audit(
    plan: Plan,
    name: str,
    *,
    blurred: bool = False,
    literals: range = range(0),
    data: Sequence[str] = (),
    move: int | None = None,
) -> Task:
    """A run of the reference. `move` numbers those on slightly different inputs."""
    seeds = Seeds(remainders=list(data), move=0, key=0)
    if move is not None:
        seeds |= {"move": _least_move(plan), "key": (_keys(plan, 1)[0] + move) % 2**32}
    words = {
        BLUR: int(blurred),
        FIRST_LITERAL: literals.start,
        LITERAL_STOP: literals.stop,
        MOVE: int(np.float32(seeds["move"]).view("u4")),
        SEED: seeds["key"],
    }
    table = {kernel: [words[index] for index in sorted(words)] for kernel in plan.job["tile_sizes"]}
    return like_the_value(plan, name, AUDIT, {"audit": table}) | {"seeds": seeds}


def _least_move(plan: Plan) -> float:
    """The audit scales a move that is larger than an output's rounding down again."""
    precisions = [site.arithmetic.precision for site in plan.sites if site.emulated]
    floats = (output for output in plan.outputs if output.leaf.is_float)
    # A float's reference is a double, whose own roundings would drown a move by a double's.
    if all(output.precision == 53 for output in floats):
        precisions += [24 for site in plan.sites if site.type != "double"]
    return 2.0 ** -min(precisions, default=60)


def _audits(plan: Plan) -> Iterator[Task]:
    yield audit(plan, "blurred", blurred=True)
    yield audit(plan, "unblurred")
    yield from (audit(plan, f"moved {number}", move=number) for number in range(MOVES))
    yield audit(plan, "as given", literals=EVERY_LITERAL, data=plan.job["rounded"])
    yield audit(plan, "as spelt", literals=EVERY_LITERAL)
    yield from (audit(plan, f"data of {name}", data=[name]) for name in plan.job["rounded"])


def blame_groups(plan: Plan) -> list[list[int]]:
    rows = [row for row, site in enumerate(plan.sites) if site.rounds]
    return [group.tolist() for group in np.array_split(rows, MOST_GROUPS) if len(group)]


def timings(plan: Plan) -> Iterator[tuple[list[str], Method]]:
    """The builds that are timed together, and how."""
    yield ["shadow", "sample"] if plan.settings.samples else ["shadow"], Method(1)
    compared = [NATIVE, *(f"plain {build}" for build in plan.variants().values())]
    rounds = 15 if plan.settings.precisions else 3
    yield compared, Method(rounds, fewest=3, seconds=2.0, warm_up=True, order="rotating")


def all_tasks(plan: Plan) -> dict[str, Task]:
    """In an order in which they can be made."""
    settings, tasks = plan.settings, {}
    sampling = format_tables(plan, settings.sample_rounding)

    def add(name: str, after: str | None, build: str = "", key: int | None = None) -> None:
        tables = {} if key is None else sampling
        tasks[name] = Task(
            name=name, build=build or name, key=key or 0, fetch=True, after=after, tables=tables
        )

    add("check", None)
    tasks["check"]["fetch"] = settings.emulates  # Then it is the only run of the kernel as it is.
    for fill in FILLS:
        name = f"filled {fill}"
        tasks[name] = tasks["check"] | {"name": name, "fill": fill, "fetch": True, "after": "check"}
    updated = [name for name in plan.job["outputs"] if name in plan.job["fields"]]
    shadow = like_the_value(plan, "shadow", "shadow")
    tasks["shadow"] = shadow | {"after": "check", "before": updated}
    if plan.decides:
        add("free", "shadow")
    if not plan.has_atomics:  # Their shadows hold differences, in which no label survives.
        tasks["births"] = labelled(plan, "births")
    tasks |= {task["name"]: task for task in _audits(plan)}
    add(NATIVE, "shadow")
    for number in range(REPEATS):
        add(f"native again {number}", NATIVE, NATIVE)
    for build in (NATIVE, "check"):
        add(build + UNOPTIMISED, NATIVE)
    if not plan.translated:
        add(NATIVE_UNFUSED, NATIVE)
    if any(site.contracted for site in plan.sites):
        add("uncontracted", "shadow")
    for number, key in enumerate(_keys(plan, ORDERS) if plan.has_atomics else ()):
        # The upper half chooses the kind of permutation.
        add(f"reordered {number}", "shadow", "reordered")
        tasks[f"reordered {number}"]["key"] = number << 32 | key % 2**31
    if settings.blame:
        experiments = [experiment(plan, "blame", group) for group in blame_groups(plan)]
        if len(plan.sites) <= MOST_GROUPS:
            experiments += [experiment(plan, "expose", [row]) for row in range(len(plan.sites))]
            experiments += [vanishing(plan, row) for [row] in blame_groups(plan)]
        tasks |= {task["name"]: task for task in experiments}
    _, shadowed, *keys = _keys(plan, settings.samples + 2)
    if settings.samples:
        add("shadowed sample", "shadow", key=shadowed)
    for number, key in enumerate(keys):
        add(f"sample {number}", "shadow", "sample", key)
    if plan.needs_wide_reference:
        add("wide", "shadow")
    for build in plan.variants().values():
        if build != AS_WRITTEN:
            add(f"shadow {build}", "shadow")
        add(f"plain {build}", "shadow" if build == AS_WRITTEN else f"shadow {build}")
    for builds, method in timings(plan):
        for number, order in enumerate(method.schedule(builds)):
            for build in order:
                first, name = "sample 0" if build == "sample" else build, f"time {number} {build}"
                tasks[name] = tasks[first] | {"name": name, "fetch": False, "after": first}
    return tasks
