"""Makes runs, and prints the most bytes that OpenCL buffers held at once in each.

kernels.py starts it where the drivers can load, and writes the runs to its standard input.
"""

import pickle
import sys

import pyopencl as cl

from fpviz.runtime.executor import Executor


class CountedBuffer(cl.Buffer):
    held = peak = 0

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        CountedBuffer.held += self.size
        CountedBuffer.peak = max(CountedBuffer.peak, CountedBuffer.held)

    def __del__(self):
        CountedBuffer.held -= self.size


cl.Buffer = CountedBuffer
for loading, running in pickle.load(sys.stdin.buffer):
    CountedBuffer.peak = 0
    outcome = Executor(*loading).run(*running)
    assert outcome.ended_well and CountedBuffer.peak, outcome
    print(CountedBuffer.peak)
