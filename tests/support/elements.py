"""Element types that are built without a compiler."""

import numpy as np

from fpviz.compiler.ir.signature import Element, Leaf


def scalar(name, dtype):
    return Element(name, np.dtype(dtype), (Leaf("", dtype),))


def vector(lanes):
    dtype = np.dtype(("f4", (lanes + lanes % 2,)))
    return Element(f"float{lanes}", dtype, (Leaf("", "float32", 0, (lanes,), (4,)),))


FLOAT, DOUBLE = scalar("float", "float32"), scalar("double", "float64")
INT, LONG = scalar("int", "int32"), scalar("long", "int64")
POINT = Element(
    "Point",
    np.dtype(
        {
            "names": ["at", "tag", "mass"],
            "formats": [("f4", 4), "i4", "f8"],
            "offsets": [0, 16, 24],
            "itemsize": 32,
        }
    ),
    (Leaf("at", "float32", 0, (3,), (4,)), Leaf("tag", "int32", 16), Leaf("mass", "float64", 24)),
)
