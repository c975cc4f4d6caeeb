"""Calibrates the choice of an FFT on a device, tests it, and writes the tables and the figures.

It leaves the model that `fpviz.fft` uses as it is.
"""

import argparse
import sys
from pathlib import Path

import fpviz
from fpviz.apps.cli.streams import Progress
from fpviz.reports.of_result import tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/fft"), help="a folder")
    parser.add_argument("--device", default=argparse.SUPPRESS, help="as in `fpviz calibrate`")
    parser.add_argument("--longest", type=int, default=argparse.SUPPRESS, help="likewise")
    parser.add_argument("--seed", type=int, default=argparse.SUPPRESS, help="likewise")
    parser.add_argument("--redraw", action="store_true", help="use the folder's measurements")
    options = vars(parser.parse_args())
    folder, redraw = options.pop("output"), options.pop("redraw")

    with Progress() as progress:
        if not redraw:
            fpviz.fft.calibrate(output=folder / "model.json", monitor=progress, **options)
        assessment = fpviz.load(folder / "model.nc")
        fpviz.export(assessment, folder, name="fft", formats=["pdf", "png"], monitor=progress)

    print(f"{assessment.provenance.device}, {assessment.provenance.versions}")
    for table in tables(assessment).values():
        print(table.markdown())
    for caveat in assessment.caveats:
        print(f"\n{caveat.message}")
    print(f"\nThe figures are in {folder}. Start at fft-report.html.")


if __name__ == "__main__":
    try:
        main()
    except fpviz.Error as error:
        sys.exit(str(error))
