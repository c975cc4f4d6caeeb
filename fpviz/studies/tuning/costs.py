"""What operations and conversions cost on a device, measured with small kernels."""

from collections.abc import Collection
from contextlib import closing

import numpy as np

from fpviz.analysis.local import session_for
from fpviz.analysis.planning.settings import Settings
from fpviz.compiler.frontend.source_model.model import Dialect, type_of
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.job import Binding, Device, Entry, Job, Launch, Task, unshadowed
from fpviz.runtime.timing import Method, take_turns

CONVERT, SIMPLE = "convert", "add"
_ONE_OPERAND = """sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi
    asin acos atan sinh cosh tanh erf erfc tgamma lgamma""".split()
_TWO_OPERANDS = ("pow", "powr", "atan2", "hypot", "fmod", "remainder")
_STAND_INS = dict.fromkeys(("length", "distance", "normalize"), "sqrt") | {"rootn": "pow"}
_STAND_INS |= dict.fromkeys(("asinh", "acosh", "atanh"), "log")
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_CHAINS = 8  # Independent ones, so that latency is hidden as it is among work-items.
# x stays near 0.5, which the compiler cannot know. Only `term` differs from the simple kernel's.
_KERNEL = """
__kernel void {name}(__global float *data) {{
  int i = get_global_id(0);
  {type} a = data[i], b = a * a, {starts};
  {sum} {sums};
  for (int j = 0; j < {trips}; j++) {{ {steps} }}
  data[i] = {total};
}}"""

Item = tuple[str, str]  # An operation and a precision. A conversion's is the narrower one.
_known: dict[tuple[Device, int | None, Item], float] = {}


def kind_of(op: str) -> str:
    """The operation that is measured in this one's place."""
    op = _STAND_INS.get(op, op)
    return op if op in ("div", *_ONE_OPERAND, *_TWO_OPERANDS) else SIMPLE


def _trips(op: str) -> int:
    return 512 if op in (SIMPLE, CONVERT) else 64


def _kernel(op: str, precision: str) -> str:
    type, name = type_of(precision), Dialect(is_opencl=True).spell(op, precision)
    term = {SIMPLE: "{x}", CONVERT: "{x}", "div": "a / {x}"}.get(op, f"{name}({{x}})")
    term = f"{name}({{x}}, a)" if op in _TWO_OPERANDS else term
    chains = range(_CHAINS)
    return _KERNEL.format(
        name=f"time_{op}_{precision}",
        type=type,
        sum=_wider(type) if op == CONVERT else type,
        trips=_trips(op),
        starts=", ".join(f"x{n} = a / {n + 2}" for n in chains),
        sums=", ".join(f"s{n} = 0" for n in chains),
        steps=" ".join(f"x{n} = x{n} * a + b; s{n} += {term.format(x=f'x{n}')};" for n in chains),
        total=" + ".join(f"s{n}" for n in chains),
    )


def _wider(type: str) -> str:
    return "float" if type == "half" else "double"


def measure_costs(
    wanted: Collection[Item], device: Device, settings: Settings, monitor: Monitor
) -> dict[Item, float]:
    """Seconds for one execution, with the whole device busy. They are kept for the process."""
    types = device.types
    items = {*wanted, *((SIMPLE, t) for t in types), *((CONVERT, t) for t in types[:-1])}
    missing = sorted(item for item in items if (device, settings.threads, item) not in _known)
    if missing:
        monitor.progress("Measuring what operations cost")
        for item, seconds in _time(missing, device, settings, monitor).items():
            _known[device, settings.threads, item] = seconds
    steps = {item: _known[device, settings.threads, item] for item in items}
    costs = {}
    for op, precision in items:
        simple = steps[SIMPLE, type_of(precision)] / 2
        summing = steps[SIMPLE, _wider(precision)] / 2 if op == CONVERT else simple
        # A step has two simple operations besides the one that is measured.
        costs[op, precision] = max(steps[op, precision] - simple - summing, simple)
    return costs


def _time(
    items: list[Item], device: Device, settings: Settings, monitor: Monitor
) -> dict[Item, float]:
    count = 4096 * device.compute_units
    launch = Launch(
        kernel="probe",
        global_size=[count],
        local_size=[min(64, device.max_work_group)],
        offset=[0],
        arguments=[["buffer", "data"]],
        starts=[0],
        period=0,
    )
    sizes = {"data": 4 * count}
    job = Job(
        sizes=sizes,
        written=["data"],
        launches=[launch],
        outputs=[],
        allocations=[],
        tile_sizes={},
        images={},
    )
    extensions = [_EXTENSIONS[type] for type in device.types if type in _EXTENSIONS]
    source = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in extensions)
    source += "".join(_kernel(*item) for item in items)
    task = Task(name="cost", build="cost", key=0, fetch=False, after=None, tables={})
    inputs = {"data": np.full(count, 0.5, "f4").view("u1")}
    session = session_for(device, job, inputs, settings, monitor)

    def seconds(item: Item, number: int) -> float:
        op, precision = item
        binding = Binding(role="argument", argument=0, scale=1)
        entry = Entry(name=f"time_{op}_{precision}", bindings=[binding], checks=[], tallies=[])
        outcome = session.run(task, unshadowed(source, [], {"probe": entry}, []), 0)
        if outcome.failure:
            raise Error(f"The cost of operations could not be measured: {outcome.failure}")
        return outcome.seconds / (count * _CHAINS * _trips(op))

    with closing(session), session.alone():
        times = take_turns(items, seconds, Method(4), monitor)
    return {item: min(rounds) for item, rounds in times.items()}
