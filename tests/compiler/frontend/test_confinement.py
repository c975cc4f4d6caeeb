"""No compiler sees more of the disk than the confined one."""

from dataclasses import replace

import numpy as np
import pytest

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.inputs import read_inputs
from fpviz.analysis.planning.plan import planned_job
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.monitor import Monitor
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import Task
from fpviz.runtime.session import open_session

PRYING = """
    #define JOIN(a, b) a ## b
    #define WORDS(...) #__VA_ARGS__
    #define QUOTED(...) WORDS(__VA_ARGS__)
    __kernel void f(__global float *y) {
      float seen = 1;
    #if __has_include("OUTSIDE") || JOIN(__has_, include)(FILE) || __has_embed("OUTSIDE")
      seen += 2;
    #endif
    #if defined(cl_intel_subgroups) || defined(__x86_64__) || defined(__aarch64__)
      #include "OUTSIDE"
      _Pragma(QUOTED(GCC dependency "OUTSIDE.absent"))
    #endif
      y[0] = seen;
    }
"""

ORDINARY = """
    #include "own.h"
    #pragma pack(push, ONE)
    typedef struct { char c; float v; } Packed;
    #pragma pack(pop)
    #define sqrt(x) (2 * sqrt(x))
    __kernel void f(__global float *y) {
      #pragma OPENCL FP_CONTRACT OFF
      const sampler_t sampler = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP;
      float sum = as_float(as_uint(y[0])) + sizeof(Packed) + (NAN != NAN);
      #pragma unroll TRIPS
      for (int k = 0; k < TRIPS; k++) sum += sqrt(4.0f);
      PRAGMA(unroll ONE + ONE)
      for (int k = 0; k < 2; k++) sum += M_PI_F > 3;
      y[0] = sum;
    }
"""


def drivers_own(loaded, device):
    builds = Builds(loaded, Settings())
    job, inputs = planned_job(loaded, builds), read_inputs(loaded)
    session = open_session(
        pick_device(device), job, inputs, timeout=60, threads=None, monitor=Monitor()
    )
    task = Task(name="run", build=NATIVE, key=0, fetch=True, after=None, tables={})
    try:
        outcome = session.run(task, builds[NATIVE], 0)
    finally:
        session.close()
    return outcome.failure or next(iter(outcome.arrays.values())).view("f4").item()


@pytest.fixture
def outside(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "secret.h"
    path.write_text("seen += 1234;\n")
    return path


def test_a_driver_learns_nothing_of_other_files(write_case, outside, device):
    source = PRYING.replace("OUTSIDE", str(outside))
    option = f"""options = '''-DFILE='"{outside}"' '''"""
    case = write_case(source, 1, header=option, y=np.zeros(1, "f4"))
    assert drivers_own(workload.load(case, confined=True), device) == 1


@pytest.mark.parametrize("hash", ["#", "%:"])
def test_a_macro_makes_no_directive_in_what_compare_builds(write_case, outside, device, hash):
    source = f"""
        #define HASH {hash}
        __kernel void f(__global float *y) {{
          float seen = 1;
        #ifdef __FAST_RELAXED_MATH__
          HASH include "{outside}"
        #endif
          y[0] = seen;
        }}
    """
    loaded = workload.load(write_case(source, 1, y=np.zeros(1, "f4")), confined=True)
    relaxed = replace(loaded.program.compilation, options=("-cl-fast-relaxed-math",))
    loaded = replace(loaded, program=replace(loaded.program, compilation=relaxed))
    assert drivers_own(loaded, device) != 1235


def test_no_assembly_reaches_a_driver(write_case, outside, device):
    source = f"""
        __asm__(".include \\"{outside}\\"");
        __kernel void f(__global float *y) {{ y[0] = 1; }}
    """
    loaded = workload.load(write_case(source, 1, y=np.zeros(1, "f4")), confined=True)
    failure = drivers_own(loaded, device)
    assert "could not build" in failure and "1234" not in failure


def test_the_driver_still_builds_what_the_source_says(write_case, tmp_path, device):
    (tmp_path / "own.h").write_text("#define ONE 1\n#define PRAGMA(x) _Pragma(#x)\n")
    case = write_case(ORDINARY, 1, header='options = "-DTRIPS=3"', y=np.ones(1, "f4"))
    loaded = workload.load(case, confined=True)
    assert drivers_own(loaded, device) == 1 + 5 + 1 + 3 * 4 + 2
    text = " ".join(Builds(loaded, Settings())[NATIVE]["source"].split())
    for kept in ("FP_CONTRACT OFF", "unroll 3", "unroll 1 + 1", "CLK_FILTER_NEAREST | CLK_ADD"):
        assert kept in text


def test_a_link_does_not_lead_a_header_outside(write_case, tmp_path, outside):
    (outside.parent / "inner").mkdir()
    (tmp_path / "link").symlink_to(outside.parent / "inner")
    (tmp_path / "secret.h").write_text("// the folder's own\n")
    source = '#include "link/../secret.h"\n__kernel void f(__global float *y) { y[0] = 1; }'
    loaded = workload.load(write_case(source, 1, y=np.zeros(1, "f4")), confined=True)
    assert [header.text for header in loaded.program.headers] == ["// the folder's own\n"]
