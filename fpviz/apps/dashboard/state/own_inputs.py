"""A person's data files, in place of the invented inputs of the kernel that a tab shows."""

import hashlib
from contextlib import suppress
from pathlib import PurePosixPath

from fpviz.apps.dashboard.state.kernels import Kernels
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.uploads import Uploads, safe_name
from fpviz.errors import Error
from fpviz.workload.files import Folder
from fpviz.workload.inference import INVENTED
from fpviz.workload.inference.own_data import SUFFIXES, OwnData, as_ones_own
from fpviz.workload.messages import Place


def own_data(kernels: Kernels) -> OwnData | None:
    """None unless the workload is, or began as, a starter that this person may edit."""
    draft = kernels.draft
    file, programs = draft.files.get(draft.workload_name), list(draft.programs.values())
    if not (kernels.can_study and file and programs and INVENTED in file.text + file.original):
        return None
    folder = Folder(draft.target.parent.absolute(), bool(draft.options.get("confined")))
    starter = file.original if INVENTED in file.original else file.text
    place = Place(draft.workload_name, file.text)
    found = OwnData(place, starter, programs[-1], folder, draft.overrides)
    with suppress(Error):  # A run says what is wrong with the text.
        return found if found.inputs or found.invented_values else None
    return None


def give(tab: Tab, buffer: str, name: str, contents: bytes) -> str:
    """Runs the kernel on the file if the sizes are clear. Says what was done, or is left to do."""
    kernels, name = tab.kernels, PurePosixPath(safe_name(name)).name
    if (data := own_data(kernels)) is None or buffer not in data.inputs:
        raise Error(f"The kernel has no input {buffer!r} to give a file to.")
    if not name.lower().endswith(SUFFIXES):
        raise Error(f"{name} is not a data file: give one of {', '.join(SUFFIXES)}.")
    uploads = kernels.desk.uploads = kernels.desk.uploads or Uploads()
    # A folder for each contents, so that no file replaces another of its name.
    file = f"data-{hashlib.sha256(contents).hexdigest()[:8]}/{name}"
    is_inside = data.folder.path.is_relative_to(uploads.folder)
    home = data.folder.path if is_inside else uploads.folder
    kept = (home / file).relative_to(uploads.folder).as_posix()
    is_new = kept not in uploads.sizes
    uploads.add(kept, contents)
    try:
        given = data.with_file(buffer, file if is_inside else str(home / file))
    except Error:
        if is_new:
            uploads.remove(kept)
        raise
    kernels.rewrite(data.place.file, given.text)
    said = f"`{buffer}` is now {name}, with {' × '.join(f'{n:,}' for n in given.shape)} elements"
    if given.size is None:
        return (
            f"{said}. fpviz cannot tell the sizes from that. Give the other files, or set the "
            "parameters above the source to match and press Run."
        )
    parameter, size = given.size
    kernels.set_parameter(parameter, "")
    tab.run()
    return f"{said}, and `{parameter}` is {size:,}."


def accept(tab: Tab) -> None:
    """The person says that what is left of the starter's values is right."""
    if data := own_data(tab.kernels):
        tab.kernels.rewrite(data.place.file, as_ones_own(data.place.text))
        tab.run()
