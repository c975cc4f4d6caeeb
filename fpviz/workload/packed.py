"""A buffer of packed doubles, made from plain ones."""

from typing import Any

from numpy.typing import NDArray

from fpviz.compiler.ir.packing import Packing
from fpviz.compiler.ir.signature import Element
from fpviz.workload.model import Buffer


def doubles_of(buffer: Buffer) -> NDArray[Any]:
    """With a row for each element."""
    return buffer.element.leaves[0].view(buffer.contents(), buffer.element.size)


def packed(plain: Buffer, element: Element) -> Buffer:
    packing = Packing.of(element)
    assert packing is not None

    def contents() -> NDArray[Any]:
        return packing.packed(doubles_of(plain), element).view(element.dtype).reshape(plain.shape)

    return Buffer(element, plain.shape, plain.size // plain.element.size * element.size, contents)
