"""Measures what inverting blocks costs a triangular solve, tunes it, and times it beside CLBlast.

Each device gets a folder of tables and figures.
"""

import argparse
import sys
from pathlib import Path

import fpviz
from fpviz.apps.cli.streams import Progress
from fpviz.reports.of_result import tables
from fpviz.runtime.job import choose_device
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.scope import BRIEF, Scope


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/trsm"), help="a folder")
    parser.add_argument("--device", help="by default, each in turn")
    parser.add_argument("--clblast", metavar="FILE", help="by default, the system's libclblast")
    parser.add_argument("--brief", action="store_true", help="measure as little as the dashboard")
    parser.add_argument("--redraw", action="store_true", help="use the folder's measurements")
    options = parser.parse_args()
    devices, scope = fpviz.devices(), BRIEF if options.brief else Scope()

    for device in [choose_device(devices, options.device)] if options.device else devices:
        saved, folder = options.output / f"{device.key}.nc", options.output / device.key
        with Progress() as progress:
            if not options.redraw:
                options.output.mkdir(parents=True, exist_ok=True)
                for study in stages(device.key, scope, progress, options.clblast):
                    study.save(saved)
            study = fpviz.load(saved)
            fpviz.export(study, folder, name="trsm", formats=["pdf", "png"], monitor=progress)

        print(f"{study.provenance.device}, {study.provenance.versions}")
        print(*(table.markdown() for table in tables(study).values()), "", sep="\n")
        print(*(caveat.message for caveat in study.caveats), study.verdict, sep="\n")
        print(f"The figures are in {folder}. Start at trsm-report.html.\n")


if __name__ == "__main__":
    try:
        main()
    except (fpviz.Error, OSError) as error:
        sys.exit(str(error))
