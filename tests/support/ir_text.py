"""Reads the text that `dump` writes, and matches such text against expected lines.

Unlike `dump`, a test may name its values, as in `%sum`, and repeat a line, as in `fence  * 9`. The
text leaves out what only the source knows, so memory is labelled with its own name, and each site
is made up from its instruction.
"""

import re
from dataclasses import replace

from fpviz.compiler.ir.core import (
    FALSE,
    NOWHERE,
    TRUE,
    Allocation,
    Check,
    Constant,
    Function,
    Instruction,
    Location,
    Parameter,
    Site,
    Type,
    Undefined,
    Value,
)
from fpviz.compiler.ir.signature import Space

_TYPES = {type.label: type for type in Type}
_TYPE = "|".join(_TYPES)
_NAMED = ("icmp", "fcmp", "math", "builtin", "helper", "query", "atomic", "mma", "pack", "unpack")
_MEMORY = re.compile(r"(\w+) @(\S+?)(?:\[(\d+) bytes\])?(?: = (\w+))?")
_ACCESS = re.compile(r"@(\S+?)(?:\[(.+)\](?: align (\d+))?(?: if (.+))?)?")
_INSTRUCTION = re.compile(
    rf"""(?:(?:{_TYPE})\ (?P<result>%\d+)\ =\ )?
    (?P<op>\w+)
    (?P<words>(?:\ (?!(?:{_TYPE}|true|false|inf|nan|undefined|block\d+)\b)[a-z_.][\w.]*)*)
    (?:\ (?P<operands>[^;]+?))?
    (?:\ +;\ site\ (?P<site>\d+)(?:,\ (?P<file>.+):(?P<line>\d+):(?P<column>\d+))?)?""",
    re.VERBOSE,
)
_VALUE_NAME = re.compile(r"%[a-z]\w*")
_FIRST_NAMED = 100


def _numbers(text):
    names = dict.fromkeys(_VALUE_NAME.findall(text))
    return {name: f"%{number}" for number, name in enumerate(names, _FIRST_NAMED)}


def read(text):
    """The first kernel in the text, with any others as its subroutines."""
    numbers = _numbers(text)
    text = _VALUE_NAME.sub(lambda found: numbers[found[0]], text)
    first, *others = (_Reader(part).function for part in re.split(r"(?m)^kernel ", text)[1:])
    return replace(first, subroutines=tuple(others))


class _Reader:
    def __init__(self, text):
        header, *lines = (line.strip() for line in text.strip().splitlines())
        declared = re.findall(rf"\b({_TYPE}) %(\d+)", text)
        self.values = {f"%{number}": Value(int(number), _TYPES[type]) for type, number in declared}
        self.memories, self.sites = {}, {}
        name, listed = header.removesuffix(")").split("(", 1)
        parameters = [self._parameter(*each) for each in enumerate(_items(listed))]
        blocks, checks = {}, []
        for line in lines:
            if label := re.fullmatch(r"block(\d+):", line):
                block = blocks[int(label[1])] = []
            elif blocks:
                line, _, count = line.partition("  * ")
                block += [self._instruction(line)] * int(count or 1)
            elif line.startswith("check "):
                checks.append(Check(line.partition(": ")[2], NOWHERE))
            else:
                self._target(line)
        unused = Site(NOWHERE, 0, "", Type.FLOAT)
        sites = (self.sites.get(n, unused) for n in range(max(self.sites, default=-1) + 1))
        self.function = Function(name, tuple(parameters), blocks, tuple(sites), tuple(checks))

    def _target(self, text):
        if "@" not in text:
            return self.values[text.split()[1]]
        space, name, size, data = _MEMORY.fullmatch(text).groups()
        data = data and bytes.fromhex(data.removeprefix("zeros"))
        self.memories[name] = Allocation(name, Space(space), size and int(size), name, data=data)
        return self.memories[name]

    def _parameter(self, position, text):
        target, _, given = text.partition(" as ")
        role, argument = given.rsplit(" ", 1) if given else ("argument", position)
        return Parameter(self._target(target), role, int(argument))

    def _operand(self, text, usual):
        if text.startswith("%"):
            return self.values[text]
        if text in ("true", "false"):
            return TRUE if text == "true" else FALSE
        label, _, number = text.rpartition(" ")
        type = _TYPES[label] if label else usual
        if number == "undefined":
            return Undefined(type, 0)
        if number.startswith("nan:"):
            return Constant(type, int(number.removeprefix("nan:"), 16))
        return Constant.of(type, float(number) if type.is_float else int(number))

    def _instruction(self, line):
        found = _INSTRUCTION.fullmatch(line)
        assert found, f"This is no instruction: {line}"
        op, words, items = found["op"], found["words"].split(), _items(found["operands"])
        has_name = words and (op in _NAMED or words[0].startswith("."))
        named = words.pop(0) if has_name else ""
        name, _, part = (named, "", "") if op == "mma" else named.partition(".")
        result = self.values.get(found["result"])
        usual = Type.I32 if op == "query" else result and result.type
        if op in ("icmp", "fcmp"):
            usual = next((self.values[item].type for item in items if item in self.values), None)
        operands, labels, memory, alignment = [], [], None, None
        for item in items:
            if access := _ACCESS.fullmatch(item):
                memory, offset, alignment, guard = access.groups()
                if offset:
                    operands += (
                        self._operand(offset, Type.I64),
                        self._operand(guard or "true", None),
                    )
                continue
            operand, label = re.fullmatch(r"(.*?)(?:(?: from )?block(\d+))?", item).groups()
            operands += [self._operand(operand, usual)] if operand else []
            labels += [int(label)] if label else []
        site, at = found["site"] and int(found["site"]), NOWHERE
        if found["file"]:
            at = Location(found["file"], int(found["line"]), int(found["column"]))
        if site is not None:
            self.sites[site] = Site(at, 0, name or op, result.type)
        return Instruction(
            op,
            result,
            tuple(operands),
            name,
            frozenset(words),
            memory and self.memories[memory],
            tuple(labels),
            int(part or 0),
            int(alignment or 0),
            site,
            at,
        )


def _items(listed):
    return listed.split(", ") if listed else []


def with_names(text, source):
    """Gives the values in `text` the names that they had in `source`."""
    names = {number: name for name, number in _numbers(source).items()}
    return re.sub(r"%\d+", lambda found: names.get(found[0], found[0]), text)


def mismatch(expected, actual):
    """The first expected line that `actual` does not have in its place, or None.

    A line `...` stands for any lines, and `...` within a line for any text. A name that `actual`
    lacks, as in `%wide` or `block_exit`, stands for one numbered value or block, and no two stand
    for the same. A line after `never` must be nowhere.
    """
    lines = [" ".join(line.split()) for line in actual.splitlines()]
    patterns = [" ".join(line.split()) for line in expected.strip().splitlines()]
    kept = set(_VALUE_NAME.findall(actual))
    for pattern in (each for each in patterns if each.startswith("never ")):
        if any(
            _bound(pattern.removeprefix("never "), each, kept, {}) is not None for each in lines
        ):
            return pattern
    patterns = [pattern for pattern in patterns if not pattern.startswith("never ")]
    furthest = 0

    def matches(index, start, names):
        nonlocal furthest
        furthest = max(furthest, index)
        if index == len(patterns):
            return start == len(lines)
        if patterns[index] == "...":
            return any(matches(index + 1, n, names) for n in range(start, len(lines) + 1))
        if start == len(lines):
            return False
        more = _bound(patterns[index], lines[start], kept, names)
        return more is not None and matches(index + 1, start + 1, more)

    return None if matches(0, 0, {}) else [*patterns, "(the end)"][furthest]


def _bound(pattern, line, kept, names):
    """`names`, with what the pattern's new ones stand for if it fits the line. Otherwise None."""
    parts = re.split(r"(%[a-z]\w*|block_\w+|\.\.\.)", pattern)
    free = [part for part in parts[1::2] if part != "..." and part not in kept]
    wild = dict.fromkeys(free, r"(%\d+|block\d+)(?!\d)") | {"...": ".*"}
    found = re.fullmatch("".join(wild.get(part) or re.escape(part) for part in parts), line)
    if found is None:
        return None
    names = dict(names)
    pairs = zip(free, found.groups(), strict=True)
    is_consistent = all(names.setdefault(name, number) == number for name, number in pairs)
    return names if is_consistent and len(set(names.values())) == len(names) else None
