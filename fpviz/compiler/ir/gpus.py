"""NVIDIA's GPUs, and how each one's tensor cores add.

The numbers are those of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores", and for
Turing those of Xie et al., "MMA-Sim".
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fpviz.errors import Error


@dataclass(frozen=True)
class Adder:
    """It aligns a block of exact products and the accumulator to the largest of their exponents."""

    block: int  # How many products it adds at once.
    kept: int  # The fraction bits that each term keeps. The rest are cut off.
    format: str = ""  # Of a float result, where that has fewer bits than a float.


@dataclass(frozen=True)
class Gpu:
    name: str
    models: str  # A pattern for the names of those that compute alike.
    adders: Mapping[str, Adder]  # By the factors' format.
    # No block is aligned to a lower exponent than these, with a half and a float accumulator.
    lowest: tuple[int, int]
    # A warp's product of 8-bit floats is made of two in fp16. Only a warp group has fp8's adder.
    widens_fp8: bool = False


FP8 = ("e4m3", "e5m2")
_AMPERE = {"fp16": Adder(8, 24), "bf16": Adder(8, 24), "tf32": Adder(4, 24)}
_HOPPER = {"fp16": Adder(16, 25), "bf16": Adder(16, 25), "tf32": Adder(8, 25)}


def _with_fp8(adders: dict[str, Adder], adder: Adder) -> dict[str, Adder]:
    return adders | dict.fromkeys(FP8, adder)


GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("v100", r"g?v100s?|titan v|volta", {"fp16": Adder(4, 23)}, (-19, -131)),
        Gpu(
            "t4", r"t4|rtx 20[5-8]0|(titan|quadro) rtx|turing", {"fp16": Adder(8, 24)}, (-20, -132)
        ),
        Gpu(
            "a100", r"a(2|10g?|16|30|40|100|800|\d[05]00)|rtx 30[5-9]0|ampere", _AMPERE, (-20, -132)
        ),
        Gpu(
            "l40s",
            r"l(4|20|40s?)|rtx 40[5-9]0|ada",
            _with_fp8(_AMPERE, Adder(16, 13, "e8m13")),
            (-20, -132),
        ),
        Gpu(
            "h100",
            r"g?h(20|100|200|800)|hopper",
            _with_fp8(_HOPPER, Adder(32, 13, "e8m13")),
            (-21, -133),
            widens_fp8=True,
        ),
        Gpu(
            "b200",
            r"g?b[12]00",
            _with_fp8(_HOPPER, Adder(32, 25)),
            (-21, -133),
            widens_fp8=True,
        ),
    )
}
DEFAULT_GPU = "h100"


def _named_in(text: str) -> str | None:
    found = (name for name, gpu in GPUS.items() if re.search(rf"(?i)\b({gpu.models})\b", text))
    return next(found, None)


def parse_gpu(text: str) -> Gpu:
    if not (name := _named_in(str(text))):
        raise Error(f"There is no model of the GPU {text!r}. Choose from {', '.join(GPUS)}.")
    return GPUS[name]


def own_gpu(device: str, platform: str) -> str | None:
    """The one that computes as this device does, if any."""
    return _named_in(device) if "nvidia" in f"{device} {platform}".lower() else None
