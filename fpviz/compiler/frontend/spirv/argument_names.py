"""The names of a compiled kernel's arguments, which SYCL leaves only in the debug information."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fpviz.compiler.frontend.llvm.debug_info import Metadata, pointee, pointer_members
from fpviz.compiler.frontend.llvm.reader import Module, Node, api, demangled
from fpviz.compiler.ir.signature import Argument, Signature

_RECORDS, _LOCAL_VALUE = ("llvm.dbg.value", "llvm.dbg.declare"), 2


@dataclass(frozen=True)
class Names:
    parameters: dict[int, str]
    members: dict[tuple[int, int], str]  # Of pointers, by their struct's size and their offset.

    def given_to(self, signature: Signature) -> Signature:
        arguments, taken = signature.arguments, {a.name for a in signature.arguments}

        def named(index: int, argument: Argument) -> Argument:
            name = self.parameters.get(index, "")
            if argument.within:
                holder, offset = argument.within
                name = self.members.get((arguments[holder].element.size, offset), "")
            if not name.isidentifier() or name in taken:
                return argument
            taken.add(name)
            return replace(argument, name=name)

        return replace(signature, arguments=tuple(map(named, range(len(arguments)), arguments)))


def _variables(kernel: Node) -> Iterator[tuple[int, str, Metadata]]:
    """Its own and those of what was inlined: the value that each takes, its name and its type."""
    for node in kernel.instructions():
        if node.opcode == "call" and node.callee.name in _RECORDS:
            value, variable = (Metadata(o.handle) for o in node.operands[:2])
            is_local = value.get("GetMetadataKind") == _LOCAL_VALUE
            _, name, _, type, *_ = variable.operands()
            yield value.operands()[0].handle if is_local else 0, name.string, type


def gather_names(module: Module, found: dict[str, Names]) -> None:
    """Adds to `found`, by demangled name. Lifting variables reveals some names and loses others."""
    api["SetIsNewDbgInfoFormat"](module.handle, False)  # The C API can read only the old form.
    for kernel in module.kernels():
        names = found.setdefault(demangled(kernel.name), Names({}, {}))
        indices = {parameter.handle: n for n, parameter in enumerate(kernel.parameters())}
        for value, name, type in _variables(kernel):
            if value in indices and name.startswith("_arg_"):
                names.parameters.setdefault(indices[value], name.removeprefix("_arg_"))
            # A closure's type is known only to the `this` of its call operator.
            if name == "this" or name.startswith("_arg_"):
                size, members = pointer_members(pointee(type) if name == "this" else type)
                for offset, member in members.items():  # Where two disagree, neither is named.
                    agrees = names.members.get((size, offset), member) == member
                    names.members[size, offset] = member if agrees else ""
    api["SetIsNewDbgInfoFormat"](module.handle, True)
