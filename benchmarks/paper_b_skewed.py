"""Paper B's two skewed clusters: two rectangular nodes by the tree, by a dendrogram, and rotated."""

import numpy as np
from common import ROOT, arguments, figure, inputs_of, labels_of, publish, save

import cbptool

STARTS = {
    "Tree": ("69.5%", {"method": "tree", "rotation": "none"}),
    "Dendrogram": ("88%", {"linkage": "centroid", "rotation": "none"}),
    "Dendrogram, rotated": ("100%", {"linkage": "centroid", "rotation": "axis"}),
}


def main():
    arguments(__doc__, data=False)
    data, rows, panels = cbptool.read_data(ROOT / "sample_data" / "skewed.csv"), [], figure(3, (9, 3.1))
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1], [1, 1]])
    for axes, (name, (paper, options)) in zip(panels, STARTS.items(), strict=True):
        model = cbptool.init_fsm(data, k=2, transfer="rectangular", dispersion="range", scale="standard", **options)
        rows.append((name, paper, f"{model.report['accuracy']:.1%}"))
        units = model.classifier.describe()
        for node, label in enumerate(model.classes):
            axes.plot(*inputs_of(data)[labels_of(data) == label].T, ".", color=f"C{node}", markersize=3)
            box = corners * units.widths[node] @ (np.eye(2) if units.axes is None else units.axes[node])
            axes.plot(*model.preprocessing.undo(units.centres[node] + box).T, color=f"C{node}", linewidth=1)
        axes.set(title=name, aspect="equal")
    save(axes, "skewed")
    publish("skewed", ["Start", "Paper", "Ours"], rows)


if __name__ == "__main__":
    main()
