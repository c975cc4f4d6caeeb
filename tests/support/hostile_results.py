"""A made-up result in which every piece of text tries to be something else."""

from dataclasses import replace

from fpviz.results.result import Finding
from fpviz.results.saved import Caveat
from tests.support.made_up_results import made_up_result

ATTACK = (
    '=1+1"\'\'\'"""</script></style><img src=x onerror=alert(1)>{{7*7}}]]>-->&amp;'
    r"$\frac{$ \input{secret} ^^5c % # _ ~ `a}` [x]"
    "\x1b[2J\x00\u202e\r漢"
)
FILE = f"{ATTACK}/../..\nopen('owned','w').cl"


def hostile_result():
    result = made_up_result(
        3,
        hot=[(1, 2)],
        file=FILE,
        errors={"as written": 1e-3, "double": 1e-9},
        findings=(Finding(ATTACK, ATTACK, FILE, 2, site=1),),
        caveats=(Caveat(ATTACK, ATTACK, FILE, 1),),
    )
    result.sites["file"][2] = "other.h"
    texts = dict.fromkeys(("workload", "device", "driver"), ATTACK)
    sources = {FILE: f"x = a + b; // {ATTACK}\nx = a + b; {ATTACK}\n", "other.h": ""}
    provenance = replace(
        result.provenance, sources=sources, params={ATTACK: 1}, options=(f"-D{ATTACK}",), **texts
    )
    variants = (result.variants[0], replace(result.variants[1], name=ATTACK))
    outputs = {ATTACK: result.outputs["y"]}
    return replace(result, provenance=provenance, outputs=outputs, variants=variants)
