"""Functions as an OpenCL C program: a variable for each value, and a label for each block.

No name that the person chose appears in it, so none can clash with ours or with a driver's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fpviz.compiler.ir.core import (
    INTEGERS,
    TRUE,
    Allocation,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.render.c_expressions import Expressions
from fpviz.compiler.render.library import helpers_for

# Intel's vectoriser can take minutes over code that is tangled, or very large. A GPU's compiler
# leaves enough registers for a large work-group only if it is told the size.
_KERNEL = """#if defined(cl_intel_vec_len_hint) && {tangled}
__attribute__((intel_vec_len_hint(1)))
#elif defined(FPVIZ_LANES)
__attribute__((intel_reqd_sub_group_size(FPVIZ_LANES)))
#endif
#ifdef FPVIZ_X
__attribute__((reqd_work_group_size(FPVIZ_X, FPVIZ_Y, FPVIZ_Z)))
#endif
__kernel"""
_CALLED = "__attribute__((noinline)) static"
_MOVES = ("load", "store", "phi", "select", "copy", "bitcast", "helper", "return")


@dataclass(frozen=True)
class Emitted:
    source: str
    entries: tuple[str, ...]  # Each function's name in the source.
    extensions: tuple[str, ...]  # What the device must have.


def needs_half_arithmetic(instruction: Instruction) -> bool:
    computes = instruction.op not in _MOVES and not instruction.is_between_floats
    return computes and Type.HALF in instruction.types


def emit(functions: Sequence[Function], float_float: bool = False) -> Emitted:
    instructions = [
        i for f in functions for part in (f, *f.subroutines) for i in part.instructions()
    ]
    used = set().union(*(i.types for i in instructions))
    used |= {p.target.type for f in functions for p in f.parameters if isinstance(p.target, Value)}
    needs = {
        "cl_khr_fp64": bool(used & {Type.DOUBLE, Type.PAIR}) and not float_float,
        "cl_khr_fp16": any(map(needs_half_arithmetic, instructions)),
        "cl_khr_int64_base_atomics": any(
            i.op == "atomic" and i.value.type is Type.I64 for i in instructions
        ),
    }
    needs["cl_khr_int64_extended_atomics"] = needs["cl_khr_int64_base_atomics"]
    extensions = tuple(name for name, needed in needs.items() if needed)
    expressions = Expressions(needs["cl_khr_fp16"], float_float)
    entries = tuple(f"kernel{index}" for index in range(len(functions)))
    code = "\n".join(
        _Kernel(function, entry, expressions).text(_KERNEL.format(tangled=int(function.tangled)))
        for function, entry in zip(functions, entries, strict=True)
    )
    pragmas = [f"#pragma OPENCL EXTENSION {name} : enable" for name in extensions]
    helpers = helpers_for(code, inline=not any(function.compact for function in functions))
    macros = ["#define FPVIZ_BARRIERS"] if any(f.has_barrier for f in functions) else []
    parts = ["#pragma OPENCL FP_CONTRACT OFF", *pragmas, *macros, helpers, code]
    return Emitted("\n".join(parts), entries, extensions)


class _Kernel:
    def __init__(self, function: Function, entry: str, expressions: Expressions) -> None:
        self.function, self.entry, self.expressions = function, entry, expressions
        passed = [p.target for p in function.parameters if isinstance(p.target, Allocation)]
        self.own = [allocation for allocation in function.allocations() if allocation not in passed]
        self.names = {a: f"{entry}_m{index}" for index, a in enumerate([*passed, *self.own])}
        self.definitions = function.definitions()
        self.typedefs: dict[str, str] = {}
        self.callees = {
            part.name: _Kernel(part, f"{entry}_{part.name}", expressions)
            for part in function.subroutines
        }
        held = defaultdict(set)
        for instruction in function.instructions():
            if instruction.allocation:
                is_access = instruction.is_access  # A helper takes its memory as 32-bit words.
                held[instruction.memory].add(instruction.accessed_type if is_access else Type.I32)
        # Memory that is used as one type is declared as that type; the rest as bytes.
        self.single = {a: next(iter(types)) for a, types in held.items() if len(types) == 1}
        for allocation in self.names:
            by_value = allocation in passed and allocation.space is Space.PRIVATE
            if by_value or allocation.data:
                self.single.pop(allocation, None)

    def text(self, kind: str) -> str:
        function, expressions = self.function, self.expressions
        parameters = ", ".join(self._parameter(p.target) for p in function.parameters)
        body = [*(self._uniform_pointers() if kind == _CALLED else ()), *self._body()]
        returned = expressions.type(function.returned) if function.returned else "void"
        values: dict[Type, list[str]] = defaultdict(list)
        for instruction in function.instructions():
            if instruction.result:
                name = expressions.operand(instruction.result)
                values[instruction.result.type] += (
                    [name, f"{name}_next"] if instruction.op == "phi" else [name]
                )
        tables = [self._declaration(a) for a in self.own if a.space is Space.CONSTANT]
        arrays = [self._declaration(a) for a in self.own if a.space is not Space.CONSTANT]
        variables = [f"{expressions.type(t)} {', '.join(names)};" for t, names in values.items()]
        return "\n".join(
            [
                *(f"typedef {meaning} {name};" for name, meaning in self.typedefs.items()),
                *tables,
                *(callee.text(_CALLED) for callee in self.callees.values()),
                f"{kind} {returned} {self.entry}({parameters}) {{",
                *(f"  {line}" for line in [*arrays, *variables]),
                *body,
                "}\n",
            ]
        )

    def _uniform_pointers(self) -> Iterator[str]:
        for memory in (p.target for p in self.function.parameters):
            if isinstance(memory, Allocation):
                name = self.names[memory]
                yield f"  {name} = ({self._pointer(memory)})fpviz_uniform((ulong){name});"

    def _pointer(self, memory: Allocation) -> str:
        return f"__{memory.space.value} {self._element(memory)} *"

    def _call(self, callee: "_Kernel", operands: list[str]) -> str:
        """What comes from the host is handed on, by its role."""
        own = {(p.role, p.argument): p.target for p in self.function.parameters}
        arguments = list(operands)
        for parameter in callee.function.parameters[len(operands) :]:
            given = own[parameter.role, parameter.argument]
            if isinstance(given, Value):
                arguments.append(self.expressions.operand(given))
            else:
                assert isinstance(parameter.target, Allocation)
                arguments.append(f"({callee._pointer(parameter.target)}){self.names[given]}")
        return f"{callee.entry}({', '.join(arguments)});"

    def _element(self, allocation: Allocation) -> str:
        return self.expressions.type(self.single.get(allocation, Type.I8))

    def _parameter(self, target: Value | Allocation) -> str:
        if isinstance(target, Value):
            return f"{self.expressions.type(target.type)} {self.expressions.operand(target)}"
        name = self.names[target]
        if target.space is not Space.PRIVATE:
            pointer = "*restrict " if target.restrict else "*"
            return f"__{target.space.value} {self._element(target)} {pointer}{name}"
        assert target.size is not None
        word = max(size for size in INTEGERS if target.size % size == 0)
        member = f"{self.expressions.type(INTEGERS[word])} words[{target.size // word}]"
        self.typedefs[f"{name}_type"] = f"struct {{ {member}; }}"
        return f"{name}_type {name}"

    def _declaration(self, allocation: Allocation) -> str:
        assert allocation.size is not None
        count = max(-(-allocation.size // self.single.get(allocation, Type.I8).size), 1)
        array = f"{self.names[allocation]}[{count}]"
        text = f"__{allocation.space.value} {self._element(allocation)} {array}"
        if allocation not in self.single:
            text += " __attribute__((aligned(16)))"
        if allocation.data is not None:
            text += f" = {{{','.join(map(str, allocation.data)) or 0}}}"
        return f"{text};"

    def _body(self) -> Iterator[str]:
        operand = self.expressions.operand
        for label, block in self.function.blocks.items():
            yield f"block{label}:;"
            for instruction in block:
                # Phis take their values together, so each passes through a variable of its own.
                for target in instruction.labels if instruction.op != "phi" else ():
                    for phi in (i for i in self.function.blocks[target] if i.op == "phi"):
                        incoming = phi.operands[phi.labels.index(label)]
                        yield f"  {operand(phi.value)}_next = {operand(incoming)};"
                yield f"  {self._statement(instruction)}"

    def _statement(self, instruction: Instruction) -> str:
        operands = [self.expressions.operand(operand) for operand in instruction.operands]
        result = self.expressions.operand(instruction.result) if instruction.result else ""
        match instruction.op:
            case "phi":
                return f"{result} = {result}_next;"
            case "jump":
                return f"goto block{instruction.labels[0]};"
            case "branch":
                return "if ({}) goto block{}; else goto block{};".format(
                    *operands, *instruction.labels
                )
            case "return":
                return f"{' '.join(['return', *operands])};"
            case "fence" if "device" in instruction.flags:
                return "fpviz_device_fence();"
            case "barrier" | "fence":
                spaces = "CLK_LOCAL_MEM_FENCE"
                spaces += " | CLK_GLOBAL_MEM_FENCE" if "global" in instruction.flags else ""
                return f"{'barrier' if instruction.op == 'barrier' else 'mem_fence'}({spaces});"
            case "helper" if instruction.name in self.callees:
                call = self._call(self.callees[instruction.name], operands)
                return f"{result} = {call}" if result else call
            case "helper" if instruction.allocation:
                arguments = ", ".join([self.names[instruction.memory], *operands])
                call = f"{instruction.name}({arguments});"
                return f"{result} = {call}" if result else call
            case "load" | "store" | "atomic":
                return self._access(instruction, result, operands)
        return self.expressions.assignment(instruction)

    def _access(self, access: Instruction, result: str, operands: list[str]) -> str:
        guarded = access.operands[1] != TRUE
        if access.op == "store":
            write = f"*{self._address(access)} = {operands[2]};"
            return f"if ({operands[1]}) {write}" if guarded else write
        read = f"*{self._address(access)}"
        if access.op == "atomic":
            signed = "signed" in access.flags
            rest = [self.expressions.signed(operand, signed) for operand in access.operands[2:]]
            prefix = "atom" if access.value.type is Type.I64 else "atomic"
            read = f"{prefix}_{access.name}({', '.join([self._address(access), *rest])})"
        if guarded:
            zero = self.expressions.operand(Constant(access.value.type, 0))
            return f"if ({operands[1]}) {result} = {read}; else {result} = {zero};"
        return f"{result} = {read};"

    def _index_terms(self, offset: Operand, size: int, depth: int = 0) -> list[str] | None:
        """A byte offset as a sum of indices, in which a driver can see adjacent accesses."""
        if isinstance(offset, Constant):
            return None if offset.signed % size else [str(offset.signed // size)]
        made = self.definitions.get(offset)
        if made and made.op == "mul" and isinstance(factor := made.operands[1], Constant):
            if factor.signed % size == 0:
                return [f"{self.expressions.signed(made.operands[0])} * {factor.signed // size}"]
            # A shadow's offset is its value's, doubled.
            if factor.signed > 0 and size % factor.signed == 0:
                return self._index_terms(made.operands[0], size // factor.signed, depth + 1)
        if made and made.op == "add" and depth < 8:
            left, right = (self._index_terms(part, size, depth + 1) for part in made.operands)
            return left and right and left + right
        return None

    def _address(self, access: Instruction) -> str:
        allocation, offset, type = access.memory, access.operands[0], access.accessed_type
        name, space = self.names[allocation], f"__{allocation.space.value}"
        spelling = self.expressions.type(type)
        plain = allocation in self.single and not access.alignment
        if plain and not access.flags and (terms := self._index_terms(offset, type.size)):
            return f"({' + '.join([name, *terms])})"
        if "signed" in access.flags:
            spelling = spelling.removeprefix("u")
        if not plain and access.op != "atomic":
            alignment = access.alignment or type.size
            alias = f"{self.entry}_{spelling}_{alignment}"
            self.typedefs[alias] = f"{spelling} __attribute__((may_alias, aligned({alignment})))"
            spelling = alias
        if allocation.space is Space.PRIVATE and allocation not in self.own:
            name = f"&{name}"
        volatile = "volatile " if "volatile" in access.flags or access.op == "atomic" else ""
        distance = self.expressions.signed(offset)
        return f"({volatile}{space} {spelling} *)(({space} char *){name} + {distance})"
