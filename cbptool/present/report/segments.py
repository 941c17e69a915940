"""The segments of a codebook without classes: their sizes, what sets each apart, and a map."""

import numpy as np

from cbptool.present.report import maps, prototypes
from cbptool.present.report.subject import Section, Subject

_SEGMENTS, _COLUMNS = 24, 30


def section(subject: Subject) -> Section:
    model, every = subject.model, subject.result["segments"]
    largest = sorted(every, key=lambda segment: -segment["rows"])[:_SEGMENTS]
    units = np.array([segment["segment"] for segment in largest])
    centres, said = model.classifier.describe().centres, subject.said[subject.picks]
    pictures = prototypes.pictures(subject, centres[units], units) if subject.image else [None] * len(units)
    return {
        "count": len(every),
        "segments": [segment | {"picture": picture} for segment, picture in zip(largest, pictures, strict=True)],
        "sizes": model.report.get("sizes", []),
        "columns": [name for name in subject.columns if name in largest[0]["profile"]][:_COLUMNS],
        "map": maps.draw(model, subject.x, said, said, np.arange(len(centres)), subject.palette),
    }
