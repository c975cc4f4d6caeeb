"""What a workload's launches tell about a kernel's indices and buffers, before it runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from fpviz.compiler.ir.core import NULL_START, Function, Value
from fpviz.compiler.ir.spans import Field, Span
from fpviz.compiler.passes.idioms.offsets import Given
from fpviz.workload.model import Launch


def by_kernel(launches: Iterable[Launch]) -> dict[str, list[Launch]]:
    found = defaultdict(list)
    for launch in launches:
        found[launch.kernel].append(launch)
    return found


def given_to(
    function: Function, launches: Sequence[Launch], fields: Mapping[str, Sequence[Field]]
) -> Given:
    """`launches` are the function's own, and `fields` are each buffer's."""
    values: dict[Value, Span] = {}
    structs: dict[str, frozenset[bytes]] = {}
    starts: dict[str, Span] = {}
    held: dict[str, list[Field]] = {}
    for position, parameter in enumerate(function.parameters[: len(launches[0].arguments)]):
        target, passed = parameter.target, {launch.arguments[position] for launch in launches}
        data = frozenset(each for each in passed if isinstance(each, bytes))
        if isinstance(target, Value):
            numbers = (int.from_bytes(each, "little", signed=True) for each in data)
            values[target] = _union(map(Span, numbers))
            continue
        structs[target.name] = data
        ahead = {launch.starts[position] if launch.starts else 0 for launch in launches}
        starts[target.name] = _union(map(Span, ahead - {NULL_START} or {0}))
        buffers = sorted(each for each in passed if isinstance(each, str))
        own = list(dict.fromkeys(field for name in buffers for field in fields.get(name, ())))
        if any(field.is_float for field in own):
            held[target.name] = own
    return Given(values, _queries(launches), structs, starts, held)


def _union(spans: Iterable[Span]) -> Span:
    return reduce(or_, spans)


def _queries(launches: Sequence[Launch]) -> dict[tuple[str, int], Span]:
    found: dict[tuple[str, int], list[Span]] = defaultdict(list)
    for sizes in {(launch.global_size, launch.local_size, launch.offset) for launch in launches}:
        axes = [*zip(*sizes, strict=True), (1, 1, 0), (1, 1, 0)]
        for axis, (whole, local, offset) in enumerate(axes[:3]):
            answers = {
                "get_global_id": Span.between(offset, offset + whole - 1),
                "get_local_id": Span.between(0, local - 1),
                "get_group_id": Span.between(0, whole // local - 1),
                "get_global_size": Span(whole),
                "get_local_size": Span(local),
                "get_num_groups": Span(whole // local),
                "get_global_offset": Span(offset),
            }
            for name, span in answers.items():
                found[name, axis].append(span)
    return {query: _union(spans) for query, spans in found.items()}
