"""How the model was made."""

from cbptool.present import wording
from cbptool.present.report import figures
from cbptool.present.report.subject import Section, Subject


def section(subject: Subject) -> Section:
    stages, rows = subject.model.stages, "held-out" if subject.model.kind == "mixed" else "training"
    shaping = [stage["report"] for stage in stages if "threshold" not in stage["report"]]
    is_condensed = subject.model.kind == "mixed" and subject.model.rules  # The curve is that of its larger teacher.
    curves = shaping[-1].get("curve", {}) if shaping and not is_condensed else {}
    return {
        "stages": [(wording.command_line(stage), wording.outcome(stage)) for stage in stages],
        "learning_curve": figures.learning_curve(curves, bool(subject.label), rows) if curves.get("error") else None,
    }
