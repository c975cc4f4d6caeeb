"""`fpviz serve`."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from fpviz.apps.cli import flags
from fpviz.apps.cli.requests import load_options, settings_of
from fpviz.apps.cli.streams import DONE, Progress, tell
from fpviz.errors import Error


def add_commands(command: flags.Command) -> None:
    parser = command(serve, "open the dashboard")
    flags.option(parser, "target TARGET", f"{flags.TARGET}, or a saved result", nargs="?")
    flags.switch(parser, "--no-browser", "only print the URL")
    flags.add_budget(parser, "findings are about outputs whose relative error is above E")

    group = parser.add_argument_group("network")
    flags.option(group, "--port", "default: 5006, or a free one", type=flags.port)
    meaning = "listen there, or with 0.0.0.0 on every network (default: 127.0.0.1)"
    flags.option(group, "--address", meaning)
    meaning = "also answer to this name, such as a proxy's. May be repeated"
    flags.repeated(group, "--allow-host NAME[:PORT]", meaning)
    flags.option(group, "--prefix PATH", "the path under which a proxy serves it", default="")

    group = parser.add_argument_group("teaching")
    meaning = "serve the lessons and the samples to visitors, with no token and no editing"
    flags.switch(group, "--classroom", meaning)
    meaning = "add your own lesson, or a folder of them. May be repeated"
    flags.repeated(group, "--lessons FOLDER", meaning, type=Path)
    flags.add_workload_options(parser)
    flags.add_run_options(parser)
    flags.add_arithmetic_options(parser)
    flags.add_analysis_options(parser)


def serve(arguments: Namespace, progress: Progress) -> int:
    settings, options = settings_of(arguments), load_options(arguments)
    chosen = arguments.target, settings.emulates, settings.max_error is not None, *options.values()
    if arguments.classroom and any(chosen):
        raise Error(
            "A classroom serves lessons and samples as they are, so it takes no target, no "
            "workload options, no format and no budget. Add your lessons with --lessons FOLDER."
        )

    from fpviz.apps import dashboard

    reach = dashboard.Reach.of(
        arguments.address, arguments.port, arguments.allow_host, arguments.prefix
    )
    try:
        service = dashboard.Service(
            arguments.target,
            settings,
            options,
            trusted=not arguments.classroom,
            lesson_folders=arguments.lessons,
        )
        with closing(service):
            dashboard.serve(service, reach, open_browser=not arguments.no_browser)
    except KeyboardInterrupt:  # The usual way to stop it.
        tell("Stopped.")
    return DONE
