"""A source model of a small kernel, and the patches that it gives."""

from textwrap import dedent

from fpviz import Monitor, workload
from fpviz.analysis import Settings
from fpviz.analysis.planning.builds import Builds
from fpviz.compiler import toolchain
from fpviz.compiler.frontend.source_model.edits import rewrite
from fpviz.compiler.frontend.source_model.reading import read_model
from fpviz.studies.tuning.candidates import Candidate, realise

BUFFERS = 'x = { shape = [64], fill = "uniform(0.1, 0.9)" }\ny = { shape = [64] }\n'


class Model:
    def __init__(self, folder, source, more="", name="kernel.cl", kernel="f"):
        sizes = "global = [64]\nlocal = [16]" if name.endswith("cl") else "grid = 4\nblock = 16"
        (folder / name).write_text(dedent(source).lstrip("\n"))
        (folder / "case.toml").write_text(
            f'source = "{name}"\n[params]\nscale = 1.5\n[buffers]\n{BUFFERS}{more}\n'
            f'[[launch]]\nkernel = "{kernel}"\n{sizes}'
        )
        self.name, self.workload = name, workload.load(folder / "case.toml")
        program, builds = self.workload.program, Builds(self.workload, Settings())
        self.model = read_model(
            toolchain.ensure().clang, program, builds.functions, builds.bindings
        )
        self.knobs = self.model.graph.knobs
        self.free = [n for n, knob in enumerate(self.knobs) if not (knob.fixed or knob.buffers)]

    def named(self, name):
        return next(n for n, knob in enumerate(self.knobs) if name in dict(knob.variables))

    def text(self, precisions):
        """Whatever it is must compile."""
        texts = rewrite(self.model, precisions)
        realise(Candidate(texts), self.workload, Monitor())
        return texts[self.name]

    def all(self, precision):
        return self.text(dict.fromkeys(self.free, precision))
