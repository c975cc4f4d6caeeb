import numpy as np
import pytest

from fpviz.workload.buffers import BufferMaker
from fpviz.workload.document import BufferTable
from fpviz.workload.files import Folder
from fpviz.workload.messages import Place


@pytest.fixture
def make(tmp_path):
    """Makes a buffer, and its notes, from the keys of its table."""

    def make(*elements, name="x", seed=0, array=None, text=None, **keys):
        if array is not None:
            np.save(tmp_path / keys.setdefault("file", "x.npy"), array)
        if text is not None:
            (tmp_path / keys.setdefault("file", "x.csv")).write_bytes(text.encode())
        maker = BufferMaker(Place("w.toml", ""), {"n": 5}, Folder(tmp_path, True), seed)
        return maker.make(name, BufferTable(**keys), elements)

    return make
