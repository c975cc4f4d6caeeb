"""Zip files of JSON and arrays, as jobs and their outcomes are stored."""

import json
import zlib
from dataclasses import fields
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from fpviz.runtime.job import Outcome

FORMAT = 2
ZIP_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)  # What reading raises.


def write_array(archive: ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array(file, array, allow_pickle=False)


def read_array(archive: ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def write_outcome(archive: ZipFile, task: str, outcome: Outcome) -> None:
    for index, array in enumerate(outcome.arrays.values()):
        write_array(archive, f"{task}/{index}", array)
    record = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
    archive.writestr(f"{task}/outcome.json", json.dumps(record | {"arrays": list(outcome.arrays)}))


def read_outcome(archive: ZipFile, task: str) -> Outcome:
    record = json.loads(archive.read(f"{task}/outcome.json"))
    arrays = {name: read_array(archive, f"{task}/{n}") for n, name in enumerate(record["arrays"])}
    return Outcome(**record | {"arrays": arrays})
