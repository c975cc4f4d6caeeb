"""Images, as buffers of texels with the sampling of the OpenCL specification spelt out.

A driver's own sampler would hide where each texel comes from, and with that its shadow.
"""

import itertools
from dataclasses import dataclass

from fpviz.compiler.frontend.llvm.call import Call
from fpviz.compiler.ir.builder import SIGNED
from fpviz.compiler.ir.control import when
from fpviz.compiler.ir.core import FALSE, OUTSIDE_IMAGE, TRUE, Allocation, Constant, Operand, Type
from fpviz.compiler.ir.signature import IMAGE_AXES, SAMPLER_BITS

_EXTENTS = ("width", "height", "depth")
_ADDRESSING = 0xE
_NO_SAMPLER = Constant(Type.I32, SAMPLER_BITS["CLK_FILTER_NEAREST"])
_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}  # CLK_R, CLK_RG and CLK_RGBA.


@dataclass(frozen=True)
class _Image:
    call: Call
    memory: Allocation
    kind: str
    argument: int

    @staticmethod
    def of(call: Call) -> "_Image":
        if call.arguments[0] not in call.scope.images:
            raise call.scope.refuse("an image that is chosen at run time")
        return _Image(call, *call.scope.images[call.arguments[0]])

    def number(self, role: str) -> Operand:
        return self.call.builder.host_value(role, Type.I32, self.argument)

    def extents(self) -> list[Operand]:
        return [self.number(role) for role in _EXTENTS[: IMAGE_AXES[self.kind]]]

    def channels(self, position: list[Operand], border: Operand) -> list[tuple[Operand, Operand]]:
        """Each channel's offset, and whether to touch it. With no `border`, outside is a fault."""
        builder, channels = self.call.builder, self.number("channels")
        texel: Operand = Constant(Type.I64, 0)
        inside: Operand = TRUE
        for index, extent in reversed(list(zip(position, self.extents(), strict=True))):
            inside = builder.binary("and", inside, builder.compare("ult", index, extent))
            rows = builder.mul(texel, builder.resize(extent, Type.I64))
            texel = builder.add(rows, builder.resize(index, Type.I64, signed=True))
        size = builder.mul(builder.resize(channels, Type.I64), 4)
        outside = Constant.of(Type.I64, OUTSIDE_IMAGE)
        start = builder.select(inside, builder.mul(texel, size), outside)
        wanted = builder.binary("or", inside, builder.invert(border))
        return [
            (
                builder.add(start, 4 * channel),
                builder.binary("and", wanted, builder.compare("ugt", channels, channel)),
            )
            for channel in range(4)
        ]

    def texel(self, position: list[Operand], sampler: Operand) -> list[Operand]:
        builder, type = self.call.builder, self.call.type
        pairs = list(zip(position, self.extents(), strict=True))
        wrapped = [self._wrap(index, extent, sampler) for index, extent in pairs]
        if self.kind.endswith("array"):
            wrapped[-1] = self._clamp(*pairs[-1])
        places = self.channels(wrapped, self._mode(sampler, "CLAMP"))
        *colour, alpha = (builder.load(type, self.memory, *place) for place in places)
        has_alpha = builder.compare("eq", self.number("channels"), 4)
        return [*colour, builder.select(has_alpha, alpha, Constant.of(type, 1))]

    def _mode(self, sampler: Operand, name: str) -> Operand:
        return _has(self.call, sampler, _ADDRESSING, f"CLK_ADDRESS_{name}")

    def _clamp(self, index: Operand, extent: Operand) -> Operand:
        builder = self.call.builder
        ends = Constant(Type.I32, 0), builder.add(extent, -1)
        return builder.emit("builtin", Type.I32, index, *ends, name="clamp", flags=SIGNED)

    def _wrap(self, index: Operand, extent: Operand, sampler: Operand) -> Operand:
        builder = self.call.builder

        def modulo(period: Operand) -> Operand:
            left = builder.binary("rem", index, period, flags=SIGNED)
            return builder.select(builder.compare("slt", left, 0), builder.add(left, period), left)

        twice = builder.mul(extent, 2)
        phase = modulo(twice)
        reflected = builder.binary("sub", builder.add(twice, -1), phase)
        choices = {
            "CLAMP_TO_EDGE": self._clamp(index, extent),
            "REPEAT": modulo(extent),
            "MIRRORED_REPEAT": builder.builtin("min", phase, reflected),
        }
        for name, wrapped in choices.items():
            index = builder.select(self._mode(sampler, name), wrapped, index)
        return index


def _has(call: Call, sampler: Operand, mask: int, name: str) -> Operand:
    if isinstance(sampler, Constant):
        return TRUE if sampler.bits & mask == SAMPLER_BITS[name] else FALSE
    return call.builder.compare("eq", call.builder.binary("and", sampler, mask), SAMPLER_BITS[name])


def read(call: Call, fixed_sampler: Operand = _NO_SAMPLER) -> list[Operand]:
    builder, image = call.builder, _Image.of(call)
    sampler = call.scalar(1) if len(call.arguments) == 3 else fixed_sampler
    coordinates = call.lanes(-1)[: IMAGE_AXES[image.kind]]
    if not coordinates[0].type.is_float:
        return image.texel(coordinates, sampler)

    normalised = _has(call, sampler, 1, "CLK_NORMALIZED_COORDS_TRUE")
    linear = _has(call, sampler, 0x30, "CLK_FILTER_LINEAR") if call.type.is_float else FALSE
    # Several instructions make up the site. Only the one that is part 0 counts as an execution.
    site = call.scope.new_site("texel", Type.FLOAT)
    position: list[Operand] = []
    shares: list[Operand] = []
    for axis, (at, extent) in enumerate(zip(coordinates, image.extents(), strict=True)):
        is_layer = image.kind.endswith("array") and axis == len(coordinates) - 1
        if normalised != FALSE and not is_layer:
            size = builder.emit("convert", Type.FLOAT, extent)
            scale = builder.select(normalised, size, Constant.of(Type.FLOAT, 1))
            at = builder.emit("fmul", Type.FLOAT, at, scale, site=site, part=1)
        if linear != FALSE and not is_layer:
            centre = builder.select(linear, *(Constant.of(Type.FLOAT, x) for x in (0.5, 0)))
            at = builder.emit("fsub", Type.FLOAT, at, centre, site=site, part=1)
        name = "rint" if is_layer else "floor"
        whole = builder.math(name, Type.FLOAT, at, site=site, part=axis)
        position.append(builder.emit("convert", Type.I32, whole, flags=SIGNED | {"sat"}))
        shares += [] if is_layer else [builder.emit("fsub", Type.FLOAT, at, whole)]
    if linear == FALSE:
        return image.texel(position, sampler)
    if linear == TRUE:
        return _interpolate(image, position, shares, sampler)
    results = [builder.variable("channel", Type.FLOAT) for _ in range(4)]

    def keep(values: list[Operand]) -> None:
        for value, result in zip(values, results, strict=True):
            builder.store(value, result)

    with when(builder, linear):
        keep(_interpolate(image, position, shares, sampler))
    with when(builder, builder.invert(linear)):
        keep(image.texel(position, sampler))
    return [builder.load(Type.FLOAT, result) for result in results]


def _interpolate(
    image: _Image, position: list[Operand], shares: list[Operand], sampler: Operand
) -> list[Operand]:
    builder = image.call.builder
    site = image.call.scope.new_site("interpolate", Type.FLOAT)
    corners = []
    for steps in itertools.product((0, 1), repeat=len(shares)):
        moved = zip(position, (*steps[::-1], 0), strict=False)  # A layer does not move.
        corners.append(image.texel([builder.add(*pair) for pair in moved], sampler))
    for share in shares:
        later = len(corners) > 2
        corners = [
            [
                builder.math("mix", Type.FLOAT, *ends, share, site=site, part=channel + later)
                for channel, ends in enumerate(zip(near, far, strict=True))
            ]
            for near, far in zip(corners[::2], corners[1::2], strict=True)
        ]
    return corners[0]


def write(call: Call) -> list[Operand]:
    image = _Image.of(call)
    places = image.channels(call.lanes(1)[: IMAGE_AXES[image.kind]], FALSE)
    for value, (offset, guard) in zip(call.lanes(2), places, strict=True):
        call.builder.store(value, image.memory, offset, guard)
    return []


def query(call: Call) -> list[Operand]:
    builder, image, wanted = call.builder, _Image.of(call), call.name.removeprefix("get_image_")
    if wanted == "dim":
        sizes = image.extents()[: 3 if image.kind == "image3d" else 2]
        return [*sizes, Constant(Type.I32, 0)][: call.node.type.count]
    if wanted == "array_size":
        return [builder.resize(image.extents()[-1], call.type)]
    if wanted == "channel_order":
        order: Operand = Constant(Type.I32, 0)
        for count, code in _ORDERS.items():
            matches = builder.compare("eq", image.number("channels"), count)
            order = builder.select(matches, Constant(Type.I32, code), order)
        return [order]
    return [image.number(wanted)]
