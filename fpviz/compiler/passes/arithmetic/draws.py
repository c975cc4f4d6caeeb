"""Random bits on the device. `device/random.cl` has the generator."""

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Operand, Type
from fpviz.compiler.ir.signature import Space


class Draws:
    """Made where the kernel starts. The key is different for every launch of every sample."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._state = builder, builder.allocate("random", Space.PRIVATE, 16)
        self._spare: tuple[int, Operand] | None = None  # With the block that it was drawn in.
        seed: Operand = builder.host_value("key", Type.I64)
        position: list[Operand]
        position = [builder.query("get_global_id", dimension) for dimension in (2, 1, 0)]
        for step in [*position, Constant(Type.I64, 0)]:
            earlier, seed = seed, builder.helper("fpviz_mix", Type.I64, seed, step)
        builder.effect("helper", earlier, seed, name="fpviz_seed", allocation=self._state)

    def next(self) -> Operand:
        """32 bits, of which the upper 29 are the best."""
        builder = self._builder
        if self._spare and self._spare[0] == builder.label:
            both, self._spare = self._spare[1], None
            return builder.binary("shl", builder.resize(both, Type.I32), 3)
        both = builder.helper("fpviz_draws", Type.I64, allocation=self._state)
        self._spare = builder.label, both
        return builder.resize(builder.binary("lshr", both, 32), Type.I32)
