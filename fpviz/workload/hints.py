"""Hints about sizes, read from a kernel's text, for inventing its inputs."""

import re

from fpviz.ir.program import Program


class Hints:
    """What the kernel's text plainly shows. Anything less plain gives no answer."""

    def __init__(self, program: Program, kernel: str) -> None:
        files = (*program.headers, *program.compilation.sources)
        text = re.sub(r"//.*|(?s:/\*.*?(\*/|\Z))", " ", "\n".join(file.text for file in files))
        options = "\n".join(program.compilation.options)
        self._macros = dict(
            re.findall(r"#[ \t]*define[ \t]+(\w+)[ \t]+\(?(\d+)\)?[ \t]*$", text, re.M)
        )
        self._macros.update(re.findall(r"^-D(\w+)=(\d+)$", options, re.M))
        self._body = ""
        heads = list(re.finditer(rf"\bvoid\s+{re.escape(kernel)}\s*\([^{{;]*\{{", text))
        if len(heads) == 1:
            depth, start = 1, heads[0].end()
            for brace in re.compile("[{}]").finditer(text, start):
                depth += 1 if brace[0] == "{" else -1
                if depth == 0:
                    self._body = text[start : brace.start()]
                    break

    def reach(self, pointer: str) -> str | None:
        """One of "item", "group" and "first", if the pointer is only ever indexed by that."""
        mention = rf"(?<![\w.]){re.escape(pointer)}\b(?:\s*\[([^\[\]]*)\])?"
        found = {self._meaning(index.strip()) for index in re.findall(mention, self._body)}
        if None in found:
            return None
        return next((reach for reach in ("item", "group", "first") if reach in found), None)

    def _meaning(self, index: str) -> str | None:
        if index.isidentifier():
            changes = rf"(?:\+\+|--|&)\s*{index}\b|\b{index}\s*(?:\+\+|--|(?:[-+*/%&|^]|<<|>>)=)"
            assigned = re.findall(rf"\b{index}\s*=(?!=)([^;,]*)", self._body)
            if len(assigned) != 1 or re.search(changes, self._body.replace("&&", " and ")):
                return None
            index = assigned[0]
        meanings = {"get_global_id(0)": "item", "get_group_id(0)": "group", "0": "first"}
        return meanings.get("".join(index.split()))

    def tile_length(self) -> int | None:
        """The first extent of the first __local array, which is usually the group's."""
        found = re.search(r"\b(?:__)?local\s+[\w\s]+?\[\s*(\w+)\s*[\]+*]", self._body)
        length = str(self._macros.get(found[1], found[1])) if found else ""
        return int(length) if re.fullmatch("[0-9]{1,4}", length) else None
