"""How much public Triton code runs and is analysed, on its own tests' inputs and references.

    python analyses/triton_reach.py tutorials TRITON/python/tutorials -o tutorials.jsonl
    python analyses/triton_reach.py times TRITON/python/tutorials
    python analyses/triton_reach.py library Liger-Kernel --new-only -o liger.jsonl -- TEST_FILES
    python analyses/triton_reach.py library FlagGems -o gems.jsonl -- tests --mode quick --ref cpu
    python analyses/triton_reach.py summary liger.jsonl --kernels Liger-Kernel/src/liger_kernel/ops

It needs PyTorch, of which the CPU build will do, and whatever the code imports. Each test of a
library runs in its smallest case. A kernel counts if a test that launches it passes its own
comparison with PyTorch, and its launch then gets a verdict. A run goes on from what its output file
has already, so delete the lines that are to be tried again. Name a test, or one of its cases, to
reach a kernel that only a larger size has, or whose test the library skips.
"""

import argparse
import ast
import json
import math
import os
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import fpviz
from fpviz.apps.recording.hooks import replaced

# A test that needs more than these is left out: bytes in a launch's arrays, the product of its
# sizes, and seconds of this process's own CPU time, which are mostly those of PyTorch's reference.
MOST_BYTES, MOST_SIZE, MOST_SECONDS = 2**28, 2**26, 20
FIRST_TESTS = 2  # Of a file. With --new-only, a later one ends if it starts with a known kernel.


class LeftOut(BaseException):
    pass


def leave_out(*signalled: object) -> None:
    raise LeftOut


class Ledger:
    """Runs cases under one recording, and writes a line for each."""

    def __init__(self, path: Path, gpu: str = "h100") -> None:
        self.path, self.run = path.absolute(), fpviz.record(gpu)
        lines = read(path) if path.exists() else []
        self.done = {line["case"] for line in lines}
        self.judged = {
            name for line in lines if line["passed"] for name, _ in line["verdicts"].items()
        }

    @contextmanager
    def case(self, name: str, new_only: bool = False) -> Iterator[dict[str, Any]]:
        """The caller says whether it `passed`."""
        from triton.runtime.jit import JITFunction

        line: dict[str, Any] = {"case": name, "passed": False, "failure": "", "verdicts": {}}
        recorder, launch, run = self.run._recorder, self.run._recorder.launch, JITFunction.run
        tried, numbers, start = {}, {}, time.perf_counter()

        def named(function: Any, *args: Any, **kwargs: Any) -> Any:
            stem = Path(function.fn.__code__.co_filename).stem
            is_generated = stem.startswith("pointwise_dynamic")
            tried[function.__name__] = (
                f"{'generated' if is_generated else stem}.{function.__name__}"
            )
            if new_only and self.judged.issuperset(tried.values()):
                leave_out()
            return run(function, *args, **kwargs)

        def limited(call: Any) -> None:
            if sum(array.storage.size for array in call.arrays.values()) > MOST_BYTES:
                leave_out()
            kept = len(recorder.kept)
            left, _ = signal.setitimer(signal.ITIMER_PROF, 0)  # fpviz's own time is not limited.
            launch(call)
            signal.setitimer(signal.ITIMER_PROF, left)
            if len(recorder.kept) > kept:
                numbers.setdefault(tried.get(call.kernel, call.kernel), recorder.count - 1)

        with replaced(JITFunction, run=named), replaced(recorder, launch=limited):
            yield line
        for kernel, number in numbers.items() if line["passed"] else ():
            if kernel not in self.judged:
                self.judged.add(kernel)
                try:
                    result = self.run.analyze(launches=number, samples=0, blame=False)
                    doubts = (
                        o.attrs["reason"]
                        for o in result.outputs.values()
                        if o.attrs["verdict"] == "unknown"
                    )
                    line["verdicts"][kernel] = f"{result.verdict}: {next(doubts, '')}".rstrip(": ")
                except Exception as error:
                    line["verdicts"][kernel] = f"failed: {error!r}"[:400]
        line |= {"kernels": sorted({*tried.values(), *numbers})}
        with self.path.open("a") as lines:
            print(json.dumps(line | {"seconds": round(time.perf_counter() - start, 1)}), file=lines)
        recorder.forget()


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def size(value: Any) -> float:
    """Of a test's parameter, roughly. Floats are preferred to narrower types, as the CPU's are."""
    if isinstance(value, list | tuple):
        return math.prod(map(size, value))
    is_count = isinstance(value, int) and not isinstance(value, bool)
    return (
        max(abs(value), 1) if is_count else 1 + 0.01 * (str(value).endswith("16") or value is True)
    )


def size_of_case(item: Any) -> float:
    return size(list(item.callspec.params.values())) if hasattr(item, "callspec") else 0


class Plugin:
    def __init__(self, ledger: Ledger, new_only: bool) -> None:
        self.ledger, self.new_only, self.ranks = ledger, new_only, {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        cases = defaultdict(list)
        for item in items:
            if item.nodeid.partition("[")[0] in item.config.args:  # It is asked for by name.
                item.own_markers = [mark for mark in item.own_markers if mark.name != "skip"]
            skips = (mark for mark in item.iter_markers() if mark.name in ("skip", "skipif"))
            if not any(not mark.args or mark.args[0] for mark in skips):
                cases[item.nodeid.partition("[")[0]].append(item)
        chosen, counts = [], Counter()
        for item in (min(own, key=size_of_case) for own in cases.values()):
            if size_of_case(item) <= MOST_SIZE or "::" in " ".join(item.config.args):
                counts[item.path] += 1
                self.ranks[item] = counts[item.path]
                chosen += [] if item.nodeid in self.ledger.done else [item]
        items[:] = sorted(chosen, key=self.ranks.get)  # A run that is cut short has seen each file.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        failure = None
        with self.ledger.case(
            item.nodeid, self.new_only and self.ranks[item] > FIRST_TESTS
        ) as line:
            try:
                signal.signal(signal.SIGPROF, leave_out)
                signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
                yield
                line["passed"] = True
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                failure, line["failure"] = error, f"{type(error).__name__}: {error}"[:400]
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        if failure:
            raise failure if isinstance(failure, Exception) else AssertionError(line["failure"])


def put_flag_gems_on_cpu() -> None:
    """It takes over PyTorch's operators for one device, and seeds kernels from its generator."""
    import torch

    os.environ["GEMS_VENDOR"] = "nvidia"
    import flag_gems

    flag_gems.runtime.device.dispatch_key = "CPU"
    for name, module in list(sys.modules.items()):
        if name.startswith("flag_gems") and vars(module).get("device") == "cuda":
            module.device = "cpu"
    state = np.array([1, 0], "i8")
    generator = SimpleNamespace(get_state=lambda: torch.from_numpy(state), set_state=lambda _: None)
    torch.cuda.default_generators = (generator,)


def library(folder: Path, output: Path, arguments: list[str], new_only: bool) -> None:
    ledger = Ledger(output)
    os.chdir(folder)
    sys.path[:0] = [str(Path.cwd() / "src"), str(Path.cwd())]
    with ledger.run:
        if Path("src/flag_gems").is_dir():
            put_flag_gems_on_cpu()
        options = ["-q", "-p", "no:cacheprovider", "--continue-on-collection-errors", "--tb=short"]
        options += ["--disable-warnings", "--assert=plain"]
        pytest.main([*options, "-o", "addopts=", *arguments], [Plugin(ledger, new_only)])


def definitions(path: Path) -> dict[str, Any]:
    """Runs a tutorial without its benchmarks, its examples and its use of cuBLAS."""
    scope: dict[str, Any] = {"__name__": "tutorial", "__file__": str(path), "cublas": None}
    for statement in ast.parse(path.read_text()).body:
        text = ast.unparse(statement)
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        calls = {
            node.func.id
            for node in ast.walk(statement)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        }
        is_example = isinstance(statement, ast.Expr | ast.Assert) or "_kernel[" in text
        is_example |= any(name in scope and name in LAUNCHERS for name in calls)
        if is_definition or not (is_example or "CublasLt" in text or "profiler" in text):
            try:
                exec(compile(ast.Module([statement], []), str(path), "exec"), scope)
            except NameError:  # It uses the result of an example.
                continue
    return scope


LAUNCHERS = "add softmax matmul dropout seeded_dropout group_gemm_fn group_gemm_tma_fn".split()


def tutorial_cases() -> Iterator[tuple[str, str, Callable[[dict[str, Any]], None]]]:
    """Each has its tutorial's own comparison and tolerance."""
    import torch
    from torch.testing import assert_close

    def half(*shape: int) -> Any:
        return torch.rand(shape, dtype=torch.float16) - 0.5

    x, y = torch.rand(98432), torch.rand(98432)
    rows, a, b = torch.randn(1823, 781), half(256, 256), half(256, 256)
    product = (a.float() @ b.float()).half()

    def close(value: Any, expected: Any, atol: float = 1e-2) -> None:
        assert_close(value, expected, atol=atol, rtol=0)

    def in_eight_bits(t: dict[str, Any]) -> None:
        left, right = a.to(torch.float8_e5m2), b.T.to(torch.float8_e5m2)
        close(t["matmul"](left, right), (left.float() @ right.float()).half(), 0.125)

    def dropout(t: dict[str, Any]) -> None:
        keep = (y > 0.5).to(torch.int32)
        assert_close(t["dropout"](x, keep, 0.5), x * keep * 2)
        first, again = (t["seeded_dropout"](x, 0.5, 123) for _ in range(2))
        assert torch.equal(first, again) and abs((first == 0).float().mean() - 0.5) < 0.01
        assert_close(first, torch.where(first == 0, 0, 2 * x))

    def layer_norm(t: dict[str, Any]) -> None:
        """The reference is in float, since PyTorch's sums in half are too coarse on a CPU."""
        given = [-2.3 + 0.5 * torch.randn(151, 1024), torch.rand(1024), torch.rand(1024)]
        slope, results = 0.1 * torch.randn(151, 1024).half(), []
        for function, type in [(t["layer_norm"], torch.half), (torch.layer_norm, torch.float)]:
            leaves = [each.half().to(type).requires_grad_() for each in given]
            (normalised := function(leaves[0], (1024,), *leaves[1:], 1e-5)).backward(slope.to(type))
            results.append([each.float() for each in (normalised, *(n.grad for n in leaves))])
        close(*results)

    def arc_sine(t: dict[str, Any]) -> None:
        t["asin_kernel"][(97,)](x, angles := torch.zeros_like(x), x.numel(), BLOCK_SIZE=1024)
        assert_close(angles, torch.asin(x))

    def grouped(t: dict[str, Any], name: str) -> None:
        lefts, rights = ([half(n, n) for n in (256, 128)] for _ in range(2))
        given = [each.T.contiguous() for each in rights] if "tma" in name else rights
        for result, left, right in zip(t[name](lefts, given), lefts, rights, strict=True):
            close(result, (left.float() @ right.float()).half())

    yield "01", "add", lambda t: close(t["add"](x, y), x + y, 0)
    yield "02", "softmax", lambda t: assert_close(t["softmax"](rows), torch.softmax(rows, 1))
    yield "03", "fp16", lambda t: close(t["matmul"](a, b), product)
    yield "03", "fp8", in_eight_bits
    yield "04", "dropout", dropout
    yield "05", "forward and backward", layer_norm
    for causal, mode, type in [(True, "bwd", "fp16"), (False, "bwd", "fp16"), (True, "fwd", "fp8")]:
        given = 1, 2, 128, 64, causal, False, mode, f"triton-{type}"
        yield "06", f"{type} {mode} {causal=}", lambda t, given=given: t["test_op"](*given)
    yield "07", "asin", arc_sine
    for name in ("group_gemm_fn", "group_gemm_tma_fn"):
        yield "08", name, lambda t, name=name: grouped(t, name)
    for name in ("matmul", "matmul_persistent"):
        yield "09", name, lambda t, name=name: close(t[name](a, b), product)
    for name in ("matmul_tma", "matmul_tma_persistent", "matmul_descriptor_persistent"):
        yield "09", name, lambda t, n=name: close(t[n](a, b.T.contiguous(), False), product)
    for kind in ("nvfp4", "mxfp4", "mxfp8", "mixed"):
        yield "10", kind, lambda t, kind=kind: t["validate_block_scaled"](128, 256, 256, kind)
    yield "11", "add", lambda t: close(t["add"](x, y), x + y, 0)


def tutorials(folder: Path, output: Path) -> None:
    ledger, scopes = Ledger(output), {}
    with ledger.run:
        for number, label, check in tutorial_cases():
            [path] = folder.absolute().glob(f"{number}-*.py")
            if (name := f"{path.name}: {label}") in ledger.done:
                continue
            ledger.judged.clear()
            with ledger.case(name) as line:
                try:
                    check(scopes.get(path) or scopes.setdefault(path, definitions(path)))
                    line["passed"] = True
                except Exception as error:
                    line["failure"] = f"{type(error).__name__}: {error}"[:400]


def times(folder: Path) -> None:
    """Of whole analyses, with blame and 29 samples. Empty fpviz's cache first."""
    import torch

    q, k, v = torch.randn(3, 1, 2, 256, 64).half().div(2).unbind()
    for name, pattern, launch in [
        ("softmax, 1,024 x 1,024", "02-*.py", lambda t: t["softmax"](torch.randn(1024, 1024))),
        (
            "attention, 2 heads of 256 x 64",
            "06-*.py",
            lambda t: t["attention"](q, k, v, False, 0.5),
        ),
    ]:
        with fpviz.record() as run:
            scope, start = definitions(next(folder.absolute().glob(pattern))), time.perf_counter()
            launch(scope)
        recorded, result = time.perf_counter(), run.analyze()
        seconds = (
            f"run in {recorded - start:.1f} s, analysed in {time.perf_counter() - recorded:.1f} s"
        )
        print(f"{name}: {seconds}, {result.verdict}. The load is {os.getloadavg()[0]:.1f}.")


def defined(folder: Path) -> set[str]:
    """The kernels in a folder's files: what `jit` wraps, returns nothing and no other uses."""
    names, used = set(), set()
    for path in folder.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
            if any("triton.jit" in ast.unparse(each) for each in decorators):
                if not any(isinstance(each, ast.Return) and each.value for each in ast.walk(node)):
                    names.add((path.stem, node.name))
                used |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return {f"{stem}.{name}" for stem, name in names if name not in used}


def summary(output: Path, folders: list[Path]) -> None:
    lines = read(output)
    verdicts = {kernel: v for line in lines for kernel, v in line["verdicts"].items()}
    tried = [line for line in lines if line["kernels"] and "LeftOut" not in line["failure"]]
    kernels = {kernel: line for line in tried[::-1] for kernel in line["kernels"]}
    # A library's own cache launches a kernel again by its bare name.
    for bare in {kernel.rpartition(".")[2] for kernel in kernels if "." in kernel}:
        kernels.pop(bare, None)
    counts = Counter(verdicts.get(kernel, "no passing test").split(":")[0] for kernel in kernels)
    reached = counts["within"] + counts["over"] + counts["unknown"]
    print(f"{sum(line['passed'] for line in tried)} of {len(tried)} cases with launches pass.")
    print(f"{reached} of {len(kernels)} kernels are analysed: {dict(counts)}")
    large = {k for line in lines if "LeftOut" in line["failure"] for k in line["kernels"]}
    print(f"Only in cases that were left out: {sorted(large - kernels.keys())}")
    if every := {kernel for folder in folders for kernel in defined(folder)}:
        rest = {kernel for kernel in every if verdicts.get(kernel, "failed").startswith("failed")}
        print(f"Of the {len(every)} that it defines, {len(rest)} are not analysed: {sorted(rest)}")
    for kernel, line in sorted(kernels.items()):
        if verdicts.get(kernel) not in ("within", "over"):
            print(
                f"  {kernel}: {' '.join((verdicts.get(kernel) or line['failure']).split())[:240]}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["tutorials", "times", "library", "summary"])
    parser.add_argument("path", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("triton_reach.jsonl"))
    parser.add_argument("--new-only", action="store_true", help="see FIRST_TESTS")
    parser.add_argument("--kernels", type=Path, nargs="+", default=[], help="folders to count")
    own, rest = sys.argv[1:], []
    if "--" in own:
        own, rest = own[: own.index("--")], own[own.index("--") + 1 :]
    given = parser.parse_args(own)
    output = given.path if given.what == "summary" else given.output.absolute()
    if given.what == "times":
        times(given.path)
        return
    if given.what == "tutorials":
        tutorials(given.path, output)
    elif given.what == "library":
        library(given.path, output, rest, given.new_only)
    summary(output, given.kernels)


if __name__ == "__main__":
    main()
