"""Peak memory and time of whole processes, at a usual size and at ten times that. Linux only."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import COMMAND, arguments, digit_features, duration, publish, watched


def measured(line):
    took, peak = watched(COMMAND, *line.split())
    return f"{peak / 1e6:,.0f} MB", duration(took)


def write_table(path, rows, columns):
    rng = np.random.default_rng(0)
    centres, cluster = rng.normal(size=(12, columns)), rng.integers(12, size=rows)
    x = (centres[cluster] + rng.standard_normal((rows, columns), np.float32)).round(4)
    frame = pl.DataFrame(x).with_columns(label=cluster % 4)
    getattr(frame, f"write_{path.suffix[1:]}")(path)
    return path


def main():
    (x, y), _ = digit_features(arguments(__doc__).data)
    with tempfile.TemporaryDirectory() as name:
        scratch, rows = Path(name), []
        model = scratch / "model.h5"
        small = write_table(scratch / "small.csv", 5000, 20)
        for line in (f"init-fsm {small} --resolution 2", f"train {small} --init vq -k 100"):
            measured(f"{line} -o {model}")
        for command, ending in (("predict", "csv"), ("predict", "parquet"), ("eval", "csv")):
            for size in (500_000, 5_000_000):
                data = write_table(scratch / f"data.{ending}", size, 20)
                rows.append(
                    (
                        f"`{command}`, {ending}",
                        f"{size:,} × 20",
                        "",
                        *measured(f"{command} {data} -m {model} -o /dev/null"),
                    )
                )
        for size, columns in ((100_000, 20), (1_000_000, 20), (60_000, 140), (600_000, 140)):
            data = write_table(scratch / "data.csv", size, columns)
            allowed = f"{2.5 * 4 * size * columns / 1e6 + 300:,.0f} MB"
            rows.append(
                (
                    "`train --init vq`, csv",
                    f"{size:,} × {columns}",
                    allowed,
                    *measured(f"train {data} --init vq -o {model}"),
                )
            )
        np.savez(scratch / "digits.npz", X=x, y=y)
        for data, shape in (
            (write_table(scratch / "data.csv", 1_000_000, 20), "1,000,000 × 20"),
            (scratch / "digits.npz", "60,000 × 140 (digits)"),
        ):
            measured(f"init-fsm {data} -o {model}")
            rows.append((f"`init-fsm`, {data.suffix[1:]}", shape, "1,000 MB", *measured(f"init-fsm {data} -o {model}")))
    publish("memory", ["Command", "Rows × columns", "Budget", "Peak memory", "Time"], rows)


if __name__ == "__main__":
    main()
