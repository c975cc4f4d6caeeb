"""Checks that a function is well formed. `_well_typed` is the definition of the operations."""

from fpviz.compiler.ir.core import ENTRY, Function, Instruction, Type, Value
from fpviz.compiler.ir.dump import dump_instruction
from fpviz.compiler.ir.flow import graph
from fpviz.compiler.ir.functions import FUNCTIONS, standard_name
from fpviz.compiler.ir.graphs import Graph
from fpviz.compiler.ir.signature import PACKED_SIZES
from fpviz.compiler.ir.walks import reachable

TERMINATORS = ("jump", "branch", "return")
INTEGER_OPS = ("add", "sub", "mul", "div", "rem", "shl", "lshr", "ashr", "and", "or", "xor")
INTEGER_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
FLOAT_PREDICATES = (
    *(order + test for order in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")),
    *("ord", "uno"),
)


class Malformed(Exception):
    """A bug in a front end or a pass."""


def _well_typed(instruction: Instruction) -> bool:
    result = instruction.result.type if instruction.result else None
    types = [operand.type for operand in instruction.operands]
    uniform = all(type is result for type in types)
    # An access starts with its offset and a guard. When the guard is false, nothing is touched.
    addressed = instruction.allocation is not None and types[:2] == [Type.I64, Type.BOOL]
    match instruction.op, result, types:
        case op, Type(is_float=False), [_, _] if op in INTEGER_OPS:
            return uniform
        case "fadd" | "fsub" | "fmul" | "fdiv", Type(is_float=True), [_, _]:
            return uniform
        case ("fneg", Type(is_float=True), [_]) | ("fma", Type(is_float=True), [_, _, _]):
            return uniform
        case "icmp", Type.BOOL, [Type(is_float=False) as left, right]:
            return left is right and instruction.name in INTEGER_PREDICATES
        case "fcmp", Type.BOOL, [Type(is_float=True) as left, right]:
            return left is right and instruction.name in FLOAT_PREDICATES
        case "zext" | "sext", Type(is_float=False) as wide, [Type(is_float=False) as narrow]:
            return narrow.bits < wide.bits
        case "trunc", Type(is_float=False) as narrow, [Type(is_float=False) as wide]:
            return narrow.bits < wide.bits
        case "convert", Type() as target, [source]:
            return target.is_float or source.is_float
        case "bitcast", Type() as target, [source]:
            return target.bits == source.bits and target.is_float != source.is_float
        case "math", Type(), [_, *_]:
            return standard_name(instruction.name) in FUNCTIONS
        case "mma", Type(is_float=True), [_, _, *_, accumulator]:  # See `products.py`.
            factor = Type.FLOAT if instruction.name else result
            paired = len(types) % 2 == 1 and all(type is factor for type in types[:-1])
            return paired and accumulator is result
        # Between a float and its bits in the format of that name. A shadow follows the bits.
        case ("pack", Type() as bits, [Type.FLOAT]) | ("unpack", Type.FLOAT, [bits]):
            return not bits.is_float and bits.size == PACKED_SIZES.get(instruction.name)
        case "builtin", Type(is_float=False), _:  # An integer function of OpenCL.
            return not any(type.is_float for type in types)
        case "select", Type(), [Type.BOOL, chosen, other]:
            return chosen is other is result
        case "copy", Type(), [_]:
            return uniform
        case "amend", Type(is_float=True), [value, Type.DOUBLE]:  # Only a shadow may follow.
            return value is result
        case "phi", Type(), _:
            return uniform and len(types) == len(instruction.labels)
        case ("load", Type(), [_, _]) | ("store", None, [_, _, _]):
            return addressed
        case "atomic", Type(), [_, _, *rest]:
            return addressed and all(type is result for type in rest)
        case ("query", Type.I64, [Type.I32]) | ("helper", _, _) | ("barrier" | "fence", None, []):
            return True
        case "barrier", None, [Type.I32]:  # Only for a sub-group, of this size.
            return True
        case "jump" | "return", None, []:
            return len(instruction.labels) == (1 if instruction.op == "jump" else 0)
        case "return", None, [_]:  # Only from a subroutine.
            return not instruction.labels
        case "branch", None, [Type.BOOL]:
            return len(set(instruction.labels)) == 2
    return False


def verify(function: Function) -> Function:
    """Returns its argument, or raises `Malformed`."""

    for subroutine in function.subroutines:
        verify(subroutine)

    def require(condition: bool, problem: str, instruction: Instruction) -> None:
        if not condition:
            raise Malformed(f"{function.name}: {problem}: {dump_instruction(instruction)}")

    defined = {p.target: (ENTRY, -1) for p in function.parameters if isinstance(p.target, Value)}
    for label, block in function.blocks.items():
        if not block:
            raise Malformed(f"{function.name}: block{label} is empty")
        for index, instruction in enumerate(block):
            last = index == len(block) - 1
            require((instruction.op in TERMINATORS) == last, "misplaced terminator", instruction)
            require(_well_typed(instruction), "wrong operands or types", instruction)
            require(all(n in function.blocks for n in instruction.labels), "no block", instruction)
            if instruction.site is not None:
                require(instruction.site < len(function.sites), "no such site", instruction)
            if instruction.result:
                require(instruction.result not in defined, "defined twice", instruction)
                defined[instruction.result] = label, index

    edges = graph(function.blocks)
    tree = Graph(((parent, child) for child, parent in edges.dominators(ENTRY).items()), [ENTRY])
    before = edges.reversed()
    opened = {label: rank for rank, label in enumerate(reachable([ENTRY], tree.__getitem__))}
    closed = {label: rank for rank, label in enumerate(tree.postorder(ENTRY))}

    def available(value: Value, label: int, index: int) -> bool:
        if value not in defined:
            return False
        home, position = defined[value]
        if home == label:
            return position < index
        return opened[home] < opened[label] and closed[home] > closed[label]

    for label, block in function.blocks.items():
        require(label in opened, "unreachable block", block[-1])
        for index, instruction in enumerate(block):
            places = [(label, index)] * len(instruction.operands)
            if instruction.op == "phi":
                require(index == 0 or block[index - 1].op == "phi", "late phi", instruction)
                matches = sorted(instruction.labels) == sorted(before[label])
                require(matches, "phi does not match the predecessors", instruction)
                places = [(source, len(function.blocks[source])) for source in instruction.labels]
            for operand, place in zip(instruction.operands, places, strict=True):
                if isinstance(operand, Value):
                    require(available(operand, *place), "used before definition", instruction)
    return function
