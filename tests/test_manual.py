"""The help, the terminal, and the commands that the manual shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENVIRONMENT, PENGUINS, ROOT, blobs, on_terminal, read, run, shell, table, write

import cbptool
from cbptool.cli.main import COMMANDS

NAMES = [name for commands in COMMANDS.values() for name in commands]
GUIDES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```console" in page.read_text()
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize("name", NAMES)
def test_help_has_an_example_and_loads_no_numba(name):
    ran = run(name, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": "80"})
    assert "Example: cbptool" in ran.out and "…" not in ran.out and "numba" not in ran.err


def test_version_and_completion():
    assert run("--version").out == f"cbptool {cbptool.__version__}\n"
    assert all(name in run("--help").out for name in NAMES[:3])
    for typed, offered in (
        ("cbptool qu", "quantize"),
        ("cbptool train --ba", "--balance"),
        ("cbptool train --init r", "random"),
    ):
        request = {"_CBPTOOL_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        assert offered in run(env=os.environ | request).out.split()


def test_a_hundred_classes_fit_a_terminal():
    x, y = blobs(rows=1000, classes=100)
    write("data.csv", table(x, [f"a long class name {c}" for c in y]))
    cbptool.quantize("data.csv", k=150, per_class=True).save("raw.h5")
    for line in ("calibrate data.csv -m raw.h5 -o m.h5", "eval data.csv -m m.h5", "info -m m.h5"):
        status, shown = on_terminal(line)
        lines = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown).splitlines()
        assert (
            status == 0
            and len(lines) < 60
            and max(len(text) for text in lines if not text.startswith(("warning", "Calibrated"))) <= 80
        )


def test_the_command_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "docs" / "reference.py"], text=True)
    assert generated == (ROOT / "docs" / "commands.md").read_text(), "run: make reference"


@pytest.mark.parametrize("page", GUIDES)
def test_the_commands_in_the_manual_run(page):
    os.symlink(ROOT / "sample_data", "sample_data")
    shown = [
        line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith(("$ ", "> "))
    ]
    assert shown
    shell("set -eo pipefail\n" + "\n".join(shown))


def test_the_python_in_the_manual_runs():
    os.symlink(ROOT / "sample_data", "sample_data")
    names = {}
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert names["result"]["accuracy"] > 0.9


def test_the_cron_recipe_replaces_the_model_only_past_its_gates():
    recipe = next(block for block in blocks("docs/cron.md", "sh") if block.startswith("#!"))
    Path("retrain.sh").write_text(recipe)
    line = (
        f"env -i CBPTOOL_CACHE={os.environ['CBPTOOL_CACHE']} /bin/sh retrain.sh {ENVIRONMENT['PATH'].split(':')[0]}"
        f" {Path.cwd()}"
    )
    header, *rows = read(PENGUINS)
    write("data.csv", [header, *rows])
    shell(line)
    in_use = Path("model.h5").read_bytes()
    assert len(cbptool.load("model.h5").classes) == 3
    write("data.csv", [header, *([*row[:-1], rows[i * 37 % 344][-1]] for i, row in enumerate(rows))])
    shell(line, status=4)
    assert Path("model.h5").read_bytes() == in_use
