"""OpenCL 1.2's atomics, and those in the style of C11."""

import re

from fpviz.compiler.frontend.llvm import addresses
from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.frontend.llvm.reader import Node
from fpviz.compiler.frontend.llvm.values import Scope
from fpviz.compiler.ir.control import retry, when
from fpviz.compiler.ir.core import INTEGERS, Constant, Operand, Type

_VOLATILE = frozenset({"volatile"})
# By LLVM's numbering.
_UPDATES = dict(enumerate("xchg add sub and".split()))
_UPDATES |= dict(enumerate("or xor max min umax umin fadd fsub fmax fmin".split(), 5))


def _apply(call: Call, name: str, *operands: Operand, type: Type | None = None) -> Operand:
    """Atomics work on bits."""
    builder, type = call.builder, type or operands[0].type
    if type.size < 4 and (name, type.size) != ("cmpxchg", 2):
        raise call.scope.refuse(f"{call.name} on a half")
    bits = INTEGERS[type.size]
    operands = tuple(builder.bitcast(operand, bits) for operand in operands)
    fields = {"name": name, "flags": call.sign_flags}
    return builder.bitcast(
        addresses.read(builder, "atomic", bits, call.pointer(0), *operands, **fields), type
    )


def classic(call: Call) -> list[Operand]:
    operands = [call.scalar(index) for index in range(1, len(call.arguments))]
    name = call.name.split("_")[1]
    if call.type.is_float and name in ("add", "sub", "min", "max"):
        return [_float_update(call, name)]
    return [_apply(call, name, *operands, type=call.type)]


def instruction(scope: Scope, node: Node) -> list[Operand]:
    """LLVM's `atomicrmw`, `cmpxchg` and `fence`."""
    if node.opcode == "fence":
        scope.builder.effect("fence", flags=frozenset({"global"}))
        return []
    name = "cmpxchg" if node.opcode == "cmpxchg" else _UPDATES.get(node.get("GetAtomicRMWBinOp"))
    if name is None:
        raise scope.refuse("this kind of atomic update")
    call = Call(scope, node, f"atomic_{name.lstrip('uf')}", name[0] != "u", node.operands)
    if node.opcode == "atomicrmw":
        return classic(call)
    found = _apply(call, name, call.scalar(1), call.scalar(2))
    return [found, scope.builder.compare("eq", found, call.scalar(1))]


def _float_update(call: Call, name: str) -> Operand:
    """As a compare-and-swap loop, which every device has and which the shadow pass knows."""
    builder, type, amount = call.builder, call.type, call.scalar(1)
    site = call.scope.new_site(name, type)

    def change(bits: Operand) -> Operand:
        op, function = (f"f{name}", "") if name in ("add", "sub") else ("math", f"f{name}")
        new = builder.emit(op, type, builder.bitcast(bits, type), amount, name=function, site=site)
        return builder.bitcast(new, bits.type)

    first = addresses.load(builder, INTEGERS[type.size], call.pointer(0), flags=_VOLATILE)
    old = retry(builder, first, change, lambda *pair: _apply(call, "cmpxchg", *pair))
    return builder.bitcast(old, type)


def _compare_exchange(call: Call) -> Operand:
    builder, desired = call.builder, call.scalar(2)
    expected = builder.bits(addresses.load(builder, desired.type, call.pointer(1)))
    found = _apply(call, "cmpxchg", expected, builder.bits(desired))
    succeeded = builder.compare("eq", found, expected)
    with when(builder, builder.invert(succeeded)):
        addresses.store(builder, builder.bitcast(found, desired.type), call.pointer(1))
    return succeeded


def _c11_operation(call: Call, name: str) -> list[Operand]:
    builder = call.builder
    match name:
        case "init":
            addresses.store(builder, call.scalar(1), call.pointer(0))
        case "load":
            flags = _VOLATILE | {"atomic"}
            return [addresses.load(builder, call.type, call.pointer(0), flags=flags)]
        case "store":
            _apply(call, "xchg", call.scalar(1))
        case "exchange":
            return [_apply(call, "xchg", call.scalar(1))]
        case "flag_clear":
            _apply(call, "xchg", Constant(Type.I32, 0))
        case "flag_test_and_set":
            return [builder.compare("ne", _apply(call, "xchg", Constant(Type.I32, 1)), 0)]
        case "compare_exchange_strong" | "compare_exchange_weak":
            return [_compare_exchange(call)]
        case _ if call.type.is_float:
            return [_float_update(call, name)]
        case _:
            return [_apply(call, name, call.scalar(1))]
    return []


def c11(call: Call) -> list[Operand]:
    """Any order stronger than relaxed becomes a fence on each side."""
    name = re.sub("^atomic_(fetch_)?|_explicit$", "", call.name)
    scoped = "memory_scope" in call.node.callee.name
    position = -1 - scoped - name.startswith("compare")
    order = call.scalar(position) if "explicit" in call.name else None
    fences = name != "init" and order != Constant(Type.I32, 0)
    if fences:
        call.builder.effect("fence", flags=frozenset({"global"}))
    results = _c11_operation(call, name)
    if fences:
        call.builder.effect("fence", flags=frozenset({"global"}))
    return results
