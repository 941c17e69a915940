"""Where should the threshold be? The page holds the counts at each one, and its script shows those of the slider."""

import numpy as np
from matplotlib import ticker

from cbptool.metrics.ranking import Curve
from cbptool.present.report import figures
from cbptool.present.report.subject import Section, Subject


def _chart(curve: Curve, own: float) -> str:
    axes, flagged = figures.canvas("threshold", ""), curve.hits + curve.false_alarms
    precisions = np.where(flagged > 0, curve.hits, np.nan) / np.maximum(flagged, 1)
    axes.plot(curve.thresholds, curve.hits / curve.hits[0], color=figures.BLUE, label="recall")
    axes.plot(curve.thresholds, precisions, color=figures.ACCENT, label="precision")
    axes.axvline(own, color=figures.GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9)
    return figures.rendered(axes)


def section(subject: Subject) -> Section | None:
    if (curve := subject.curve) is None:
        return None
    own, positive = subject.result["threshold"], subject.classes.index(subject.result["positive"])
    start = int(np.searchsorted(curve.thresholds, 0.5 if own is None else own))
    return {
        "counts": np.column_stack(curve).tolist(),
        "start": start,
        "is_set": own is not None,
        "positive": positive,
        "chart": _chart(curve, curve.thresholds[start]),
    }
