"""No command writes over what it reads, writes two things to one file, or writes under a misleading name."""

import os
import shutil
from pathlib import Path

import pytest
import typer
from support import IRIS, run, shell

import cbptool
from cbptool.cli import main, outputs
from cbptool.system import files


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def inputs(in_scratch_folder, iris_model):
    os.makedirs("parts/year=1")
    for name in ("data.csv", "other.csv", "parts/year=1/a.csv"):
        shutil.copy(IRIS, name)
    shutil.copy(iris_model, "m.h5")
    os.symlink("data.csv", "soft")
    os.link("data.csv", "hard")
    os.symlink("../other.csv", "parts/b.csv")
    os.symlink("parts", "alias")
    Path("plan.toml").write_text("data = 'data.csv'")


def complaint(line, capsys):
    """Of a command that is refused before it touches anything. In this process, as there are many."""
    before = contents()
    assert main.run(line.split()) == 2 and contents() == before
    [said] = capsys.readouterr().err.splitlines()
    return said


REFUSED = {
    "also an input": [
        "train data.csv --init vq -o soft",
        "train data.csv --init vq -o hard",
        "train data.csv --init vq -o parts/../data.csv",
        "train data.csv --init vq --checkpoint data.csv -o new.h5",
        "train data.csv -m m.h5 --checkpoint m.h5 -o new.h5",
        "train data.csv --init vq --valid m.h5 -o m.h5",
        "quantize data.csv --from other.csv -o other.csv",
        "init-fsm data.csv --labels other.csv -o other.csv",
        "cv data.csv --valid other.csv -o other.csv",
        "cv data.csv --valid other.csv --predictions other.csv",
        "cv data.csv --from other.csv --checkpoint other.csv",
        "predict data.csv -m m.h5 -o m.h5",
        "compare data.csv -m absent.h5 -m m.h5 -o m.h5",
        "export -m m.h5 -o m.h5",
        "info -m m.h5 -o m.h5",
        "split data.csv train.csv hard",
    ],
    "the same file": [
        "cv data.csv -o x --predictions ./x",
        "cv other.csv --predictions soft -o hard",
        "train data.csv --init vq --checkpoint new.h5 -o new.h5",
        "train other.csv --init vq --checkpoint alias/new.h5 -o parts/new.h5",
        "split data.csv x.csv x.csv",
    ],
    "in the folder of data": [
        "predict parts -m m.h5 -o parts/year=1/a.csv",
        "predict parts -m m.h5 -o alias/new.csv",
        "predict parts -m m.h5 -o other.csv",
        "train data.csv --init vq --valid parts -o parts/m.h5",
    ],
    "the name promises": [
        "train data.csv --init vq -o new.csv",
        "convert data.csv -m m.h5 -o new.ONNX",
        "quantize data.csv -o new.h5.gz",
        "eval data.csv -m m.h5 -o new.parquet",
        "eval data.csv -m m.h5 -o new.json",
        "info -m m.h5 --json -o new.h5",
        "report data.csv -m m.h5 -o new.pdf",
        "cv data.csv --predictions new.xlsx",
    ],
    "does not exist": ["train data.csv --init vq -o absent/m.h5", "cv data.csv --predictions absent/p.csv"],
    "is a folder": ["train data.csv --init vq -o parts"],
}


@pytest.mark.parametrize(("line", "fault"), [(line, fault) for fault, lines in REFUSED.items() for line in lines])
def test_a_hopeless_output_is_refused_before_any_work(line, fault, capsys):
    assert fault in complaint(line, capsys)


@pytest.mark.parametrize(
    "line",
    [
        "predict data.csv -o m.h5 < m.h5",
        "predict - -m m.h5 -o data.csv < data.csv",
        "predict data.csv -m m.h5 >> data.csv",
        "train data.csv -m m.h5 -o /dev/stdout >> m.h5",
        "cv data.csv --predictions other.csv >> other.csv",
        "sweep plan.toml -o runs >> plan.toml",
    ],
)
def test_a_file_that_the_shell_opened_is_guarded_too(line):
    before = contents()
    assert len(shell(f"cbptool {line}", status=2).err.splitlines()) == 1 and contents() == before


def test_a_model_is_trained_on_in_place():
    stages = len(cbptool.load("m.h5").info()["stages"])
    shell("cbptool train data.csv -m m.h5 --epochs 1 -o m.h5 && cbptool convert data.csv --to vq -o m.h5 < m.h5")
    assert len(cbptool.load("m.h5").info()["stages"]) == stages + 2


def test_plain_names_and_devices_may_take_anything():
    run("cv data.csv --folds 2 -o /dev/null --predictions /dev/null")
    assert main.run(["eval", "data.csv", "-m", "m.h5", "--json", "-o", "scores.out"]) == 0
    assert Path("scores.out").read_text().startswith("{") and not files.is_same("/dev/null", "/dev/null")


def test_every_file_that_a_command_names_is_checked(monkeypatch):
    def record(named, _):
        checked.extend(file.name for file in named)
        raise cbptool.UsageError("enough")

    monkeypatch.setattr(outputs, "check", record)
    for name, command in typer.main.get_command(main.build(None)).commands.items():
        named = [p for p in command.params if p.metavar == "FILE" or p.param_type_name == "argument"]
        line, checked = [name], []
        for parameter in named:
            line += [*parameter.opts[:1] * (parameter.param_type_name == "option"), parameter.name]
        assert main.run(line) == 2 and sorted(checked) == sorted(p.name for p in named), name


def test_a_long_name_of_wide_characters_can_be_written():
    name = "表" * 80 + ".csv"
    files.write(name, b"whole")
    assert Path(name).read_bytes() == b"whole"
