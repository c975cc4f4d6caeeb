"""References that say where a number comes from, and not what it should be.

A NaN says that nothing is known. The host's one word of `chosen` decides the question:

- 0 asks for the input. The host gives one input's numbers themselves as references, and every
  operation passes on the largest that its operands bring.
- Any other word asks for the maker. Every operation gives the word times `ITEMS`, plus the number
  of its work-item, counted group by group.
"""

import math

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Operand, Type
from fpviz.compiler.passes.arithmetic.exact import Number

ITEMS = 2**32


def descent(builder: Builder, references: list[Operand], type: Type) -> Operand:
    """The reference of an operation's result, given those of its operands."""
    largest = Number(builder, Constant.of(type, math.nan))
    for each in (Number.of(builder, other, type) for other in references if other.type.is_float):
        larger = each.call("fabs").test("ogt", largest.call("fabs"))
        largest = largest.unless(builder.binary("or", larger, largest.test("uno", 0)), each)
    word = builder.resize(builder.load(Type.I32, builder.host_memory("chosen")), Type.I64)
    group = builder.linear_id("get_group_id", "get_num_groups")
    first = builder.binary("mul", group, builder.volume("get_local_size"))
    item = builder.binary("add", first, builder.local_id())
    maker = builder.binary("add", builder.binary("mul", word, ITEMS), item)
    as_number = Number.of(builder, builder.emit("convert", Type.DOUBLE, maker), type)
    return largest.unless(builder.compare("ne", word, 0), as_number).operand
