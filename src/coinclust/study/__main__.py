"""Run one step of the study: ``python -m coinclust.study PLAN STEP [WILDCARD...] --FILE PATH...``.

The workflow runs this file by its path, and it then imports the package that contains it. Adding
the package's parent directory to `sys.path` instead would let a wheel's site-packages shadow a
pinned conda environment.
"""

import argparse
import gc
import importlib.util
import inspect
import pkgutil
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def main() -> None:
    """Call a step's function with its files from the options and other arguments from the plan.

    Each `Path` or `list[Path]` parameter of the function is a command-line option.
    """
    from coinclust.study.plan import STEPS, Plan
    from coinclust.study.provenance import record_job
    from coinclust.study.storage import find_results_directory

    parser = argparse.ArgumentParser("python -m coinclust.study", allow_abbrev=False)
    parser.add_argument("plan", type=Path, help="the merged config, which Snakemake saves")
    parser.add_argument("step", choices=STEPS)
    step = STEPS[parser.parse_args(sys.argv[1:3]).step]
    run_step = pkgutil.resolve_name(step.function)
    parser.description = run_step.__doc__
    for wildcard in step.list_wildcards():
        parser.add_argument(wildcard)
    file_options = []
    for parameter in inspect.signature(run_step).parameters.values():
        if parameter.annotation in (Path, list[Path]):
            nargs = None if parameter.annotation is Path else "*"
            parser.add_argument(f"--{parameter.name}", type=Path, nargs=nargs, required=True)
            file_options.append(parameter.name)
    options = vars(parser.parse_args())
    files = {option: options[option] for option in file_options}

    try:
        plan = Plan.load(options["plan"])
        print(f"Python: {sys.executable}", file=sys.stderr)
        if isinstance(output := files[file_options[-1]], Path):  # outputs come last
            record_path = record_job(find_results_directory(output))
            print(f"Processor and versions: {record_path}", file=sys.stderr)
        run_step(**files, **step.get_arguments(plan, options))
    except (ValueError, OSError) as error:
        if error.__cause__:  # the user's code raised it, so the traceback is useful
            raise
        sys.exit(f"Error: {error}")


def _import_package() -> None:
    spec = importlib.util.spec_from_file_location("coinclust", PACKAGE / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["coinclust"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if __name__ == "__main__":
    # Most jobs last about a second, of which garbage collection would take a fifth.
    gc.set_threshold(1_000_000)
    if "coinclust" not in sys.modules:
        _import_package()
    main()
    gc.freeze()
