"""Operations as OpenCL C expressions. Integers are kept unsigned, and cast where sign matters."""

import math
import re
from dataclasses import dataclass

from fpviz.compiler.ir.core import Constant, Instruction, Operand, Type
from fpviz.compiler.ir.functions import (
    FULL_RANGE,
    GEOMETRIC,
    ROUNDING_MODES,
    TWO_RESULTS,
    WHOLE_SECOND_RESULT,
    standard_name,
)

_SIGNED = {Type.I8: "char", Type.I16: "short", Type.I32: "int", Type.I64: "long"}
_NAMES = {type: f"u{name}" for type, name in _SIGNED.items()}
_NAMES |= {Type.BOOL: "bool", Type.HALF: "half", Type.FLOAT: "float", Type.DOUBLE: "double"}

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "shl": "<<"}
_OPERATORS |= {"lshr": ">>", "ashr": ">>", "and": "&", "or": "|", "xor": "^"}
_SHIFTS = ("shl", "lshr", "ashr")
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_PAIR_RELATIONS = {"eq": "equal({0}, {1})", "lt": "less({0}, {1})", "gt": "less({1}, {0})"}
_PAIR_RELATIONS |= {"le": "less_equal({0}, {1})", "ge": "less_equal({1}, {0})"}


@dataclass(frozen=True)
class Expressions:
    has_half: bool  # Without half arithmetic, a half is carried as its bits.
    float_float: bool = False  # A double is a pair of floats.

    def pair(self, type: Type) -> str:
        """The name of the type, if it is one that `device/` computes in, and else nothing."""
        if type is Type.PAIR:
            return "dd"
        return "ff" if self.float_float and type is Type.DOUBLE else ""

    def type(self, type: Type) -> str:
        if type is Type.HALF and not self.has_half:
            return "ushort"
        return self.pair(type) or _NAMES[type]

    def operand(self, operand: Operand) -> str:
        if not isinstance(operand, Constant):
            return f"v{operand.number}"
        type, bits = operand.type, operand.bits
        if type is Type.PAIR:
            return f"dd_from_double({self.operand(Constant(Type.DOUBLE, bits))})"
        if self.pair(type):
            high = Constant.of(Type.FLOAT, operand.real)
            low = Constant.of(
                Type.FLOAT, operand.real - high.real if math.isfinite(high.real) else 0
            )
            return f"ff_make({self.operand(high)}, {self.operand(low)})"
        if type in (Type.FLOAT, Type.DOUBLE) and math.isfinite(operand.real):
            digits = re.sub(r"\.?0*p", "p", operand.real.hex())
            return f"({digits}{'f' if type is Type.FLOAT else ''})"
        integer = {8: f"{bits}UL", 4: f"{bits}u", 2: f"(ushort){bits}", 1: f"(uchar){bits}"}
        if type.is_float:
            return f"as_{self.type(type)}({integer[type.size]})"
        return str(bool(bits)).lower() if type is Type.BOOL else integer[type.size]

    def signed(self, operand: Operand, signed: bool = True) -> str:
        if operand.type.is_float or not signed:
            return self.operand(operand)
        if operand.type is Type.BOOL:
            return f"-(int){self.operand(operand)}"
        return f"({_SIGNED[operand.type]}){self.operand(operand)}"

    def assignment(self, instruction: Instruction) -> str:
        """A statement for any operation that touches no memory."""
        result, type = self.operand(instruction.value), instruction.value.type
        first = self.operand(instruction.operands[0]) if instruction.operands else ""
        if instruction.op == "math" and instruction.name in TWO_RESULTS:
            call = f"{instruction.name}({', '.join(map(self.operand, instruction.operands))}"
            whole = instruction.name in WHOLE_SECOND_RESULT
            if instruction.part:
                return f"{call}, {'(int *)' if whole else ''}&{result});"
            return f"{{ {'int' if whole else self.type(type)} other; {result} = {call}, &other); }}"
        if instruction.op == "convert" and type is Type.HALF and self._via_memory(instruction):
            mode = "".join(f"_{flag}" for flag in instruction.flags & ROUNDING_MODES)
            source = instruction.operands[0]
            number = f"{first}.hi" if source.type is Type.PAIR else first
            number = f"ff_to_odd({first})" if self.pair(source.type) == "ff" else number
            return f"vstore_half{mode}({number}, 0, (__private half *)&{result});"
        return f"{result} = {self._expression(instruction)};"

    def _via_memory(self, conversion: Instruction) -> bool:
        """A cast from double to half goes through float on some drivers, and rounds twice."""
        source = conversion.operands[0].type
        if not source.is_float or source is Type.HALF:
            return False
        return not self.has_half or source is not Type.FLOAT

    def _expression(self, instruction: Instruction) -> str:
        op, type = instruction.op, instruction.value.type
        signed = "signed" in instruction.flags or op in ("ashr", "sext")
        operands = [self.signed(operand, signed) for operand in instruction.operands]
        listed = ", ".join(operands)
        if op in _OPERATORS:
            # C would promote narrow operands to int, whose product can overflow.
            cast = "(uint)" if type.size == 2 and not signed else ""
            if op in _SHIFTS and not isinstance(instruction.operands[1], Constant):
                operands[1] = f"({operands[1]} & {max(type.bits, 32) - 1})"  # CUDA would clamp it.
            result = f"{cast}{operands[0]} {_OPERATORS[op]} {operands[1]}"
            return f"({result}) & 1" if type is Type.BOOL and op in ("add", "sub") else result
        match op:
            case "fadd" | "fsub" | "fmul" | "fdiv" | "fneg" | "fma" if self.pair(type):
                return f"{self.pair(type)}_{op if op == 'fma' else op[1:]}({listed})"
            case "fadd" | "fsub" | "fmul" | "fdiv":
                return f" {_OPERATORS[op[1:]]} ".join(operands)
            case "fneg":
                return f"-{listed}"
            case "fma":
                return f"fma({listed})"
            case "icmp":
                left, right = (
                    self.signed(o, instruction.name[0] == "s") for o in instruction.operands
                )
                return f"{left} {_RELATIONS[instruction.name[-2:]]} {right}"
            case "fcmp":
                return _comparison(
                    instruction.name, self.pair(instruction.operands[0].type), *operands
                )
            case "trunc" if type is Type.BOOL:
                return f"{listed} & 1"
            case "copy" | "zext" | "sext" | "trunc":
                return listed
            case "bitcast" if self.pair(type):
                return f"ff_make(as_float2({listed}).x, as_float2({listed}).y)"
            case "bitcast" if self.pair(instruction.operands[0].type):
                return f"as_ulong((float2)({listed}.hi, {listed}.lo))"
            case "bitcast":
                return f"as_{self.type(type)}({listed})"
            case "select":
                return "{} ? {} : {}".format(*operands)
            case "convert":
                return self._conversion(instruction)
            case "math":
                return self._math(instruction)
            case "query" if instruction.name == "get_work_dim":
                return "get_work_dim()"
            case "builtin" if instruction.name == "upsample":
                return f"upsample({operands[0]}, {self.operand(instruction.operands[1])})"
            case "builtin" if instruction.name == "ctz":  # OpenCL 1.2 lacks it.
                bits = f"({self.type(type)})"
                return f"popcount({bits}(~{bits}{listed} & ({bits}{listed} - 1)))"
            case "helper" if any(self.pair(o.type) == "ff" for o in instruction.operands):
                return f"{instruction.name}_ff({listed})"
            case "builtin" | "query" | "helper":
                return f"{instruction.name}({listed})"
        raise AssertionError(f"no expression for {op}")

    def _conversion(self, instruction: Instruction) -> str:
        [operand], target, flags = instruction.operands, instruction.value.type, instruction.flags
        source, signed = operand.type, "signed" in flags
        text = self.signed(operand, signed)
        if source is target:
            return text
        if self.pair(source) == "ff":
            if target.is_float:
                return next(
                    (f"ff_to_float_{mode}({text})" for mode in flags & ROUNDING_MODES), f"{text}.hi"
                )
            text = f"ff_to_{'long' if signed else 'ulong'}({text})"
        elif source is Type.PAIR:
            text = f"{text}.hi"
        elif source is Type.HALF and not self.has_half:
            text = f"fpviz_from_half({text})"
        whole = "long" if signed else "ulong"
        if self.pair(target) == "ff":
            return f"ff_from_{'float' if source.is_float else whole}({text})"
        if target is Type.PAIR:
            return f"dd_from_{whole if source is Type.I64 else 'double'}({text})"
        name = _SIGNED[target] if signed and target in _SIGNED else self.type(target)
        suffix = ("_sat" if "sat" in flags else "") + "".join(
            f"_{f}" for f in flags & ROUNDING_MODES
        )
        return f"convert_{name}{suffix}({text})" if suffix else f"({name}){text}"

    def _math(self, instruction: Instruction) -> str:
        name, type = instruction.name, instruction.operands[0].type
        operands = [self.signed(operand) for operand in instruction.operands]
        if self.pair(type) and instruction.value.type is Type.BOOL:
            return f"{name}({operands[0]}.hi)"
        if self.pair(type):
            return f"{self.pair(type)}_{name}({', '.join(operands)})"
        if FULL_RANGE in instruction.flags:  # Only CUDA's dialect has it. Elsewhere it is modelled.
            return f"native_full_divide({', '.join(operands)})"
        width = len(operands) // GEOMETRIC.get(standard_name(name), len(operands))
        if width == 1:
            return f"{name}({', '.join(operands)})"
        vectors = (
            f"({self.type(type)}{width})({', '.join(operands[start : start + width])})"
            for start in range(0, len(operands), width)
        )
        lane = f".s{instruction.part}" if standard_name(name) in ("cross", "normalize") else ""
        return f"{name}({', '.join(vectors)}){lane}"


def _comparison(predicate: str, pair: str, left: str, right: str) -> str:
    def ordered(relation: str) -> str:
        if relation == "ne":
            return f"({ordered('lt')} | {ordered('gt')})"
        if pair:
            return f"{pair}_{_PAIR_RELATIONS[relation].format(left, right)}"
        return f"({left} {_RELATIONS[relation]} {right})"

    if predicate in ("ord", "uno"):
        both = " & ".join(_comparison("oeq", pair, side, side) for side in (left, right))
        return both if predicate == "ord" else f"!({both})"
    return (
        ordered(predicate[1:]) if predicate[0] == "o" else "!" + ordered(_OPPOSITES[predicate[1:]])
    )
