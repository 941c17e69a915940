"""One self-contained HTML page about a model on some data. Each section has a module and a template of its name."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from cbptool import __version__
from cbptool.errors import require
from cbptool.model.model import Model
from cbptool.present import wording
from cbptool.tables.dataset import Dataset

_TEMPLATES = Path(__file__).parent / "templates"


def _script() -> dict[str, str]:
    """The slider's is the same in every page. The page's policy lets only a script with its hash run."""
    text = (_TEMPLATES / "slider.js").read_text(encoding="utf-8")
    return {"text": text, "hash": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}


def page(data: Dataset, model: Model) -> str:
    jinja2 = require("jinja2", "report")
    require("matplotlib", "report")
    from cbptool.present.report import drivers, failures, history, prototypes, segments, threshold, verdict
    from cbptool.present.report.subject import Subject

    subject = Subject.of(data, model)
    modules: list[Any] = [verdict, threshold, drivers, prototypes, failures] if model.calibrated else [segments]
    sections = {module.__name__.rpartition(".")[2]: module.section(subject) for module in [*modules, history]}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"value": wording.value, "percent": wording.percent, "whole": "{:,}".format}
    environment.globals |= {"subject": subject, "result": subject.result}
    return str(
        environment.get_template("page.html").render(
            sections={name: own for name, own in sections.items() if own is not None},
            script=_script() if sections.get("threshold") else None,
            file=Path(data.table.source).name,
            headline=wording.headline(model.info()),
            version=__version__,
        )
    )
