"""Each command's result, laid out for people at 80 columns."""

import importlib

from cbptool.cli.tables import Result, View

_MODULES = {"cross_validation": "evaluation", "comparison": "evaluation", "trials": "sweep", "ranking": "sweep"}


def laid_out(view: str, result: Result) -> View:
    """A view is a function, in the module of its own name unless it shares one."""
    module = importlib.import_module(f"{__name__}.{_MODULES.get(view, view)}")
    parts: View = getattr(module, view)(result)
    return parts
