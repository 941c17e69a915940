"""The product's inner loops, as they are in the cache: a compiler that spills their sums halves all speeds."""

import pickle
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cbptool
from cbptool.kernels.search import nearest
from cbptool.kernels.training import backprop, forward
from cbptool.system import cache


def tile_loops(listing):
    """The instructions of each innermost loop that adds up many products."""
    lines = re.findall(r"^ *([0-9a-f]+):\t(.*)$", listing, re.M)
    places = {address: place for place, (address, _) in enumerate(lines)}
    for end, (_, text) in enumerate(lines):
        if (jump := re.match(r"j\w+ +([0-9a-f]+)", text)) and places.get(jump[1], end) < end:
            body = [instruction for _, instruction in lines[places[jump[1]] : end]]
            products = sum(bool(re.match("vfmadd|vpdpwssd|vpmaddwd", instruction)) for instruction in body)
            if products >= 8 and not any(instruction.startswith("j") for instruction in body):
                yield body


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("objdump"), reason="reads x86 code by objdump")
@pytest.mark.parametrize("kernel", [backprop.descend, forward._score, nearest._rank], ids=lambda k: k.__name__)
def test_no_tile_keeps_a_vector_on_the_stack(kernel):
    x = np.random.default_rng(0).normal(size=(40, 3))
    cbptool.train(cbptool.Dataset.from_arrays(x, x[:, 0] > 0), init="vq", epochs=1)
    content = cache.load(kernel._cache.entry(kernel.signatures[0], kernel.targetctx))
    Path("kernel.o").write_bytes(pickle.loads(content)[0][2][0])
    dump = ["objdump", "--disassemble", "--no-show-raw-insn", "kernel.o"]
    functions = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    loops = [
        loop for part in functions.split("\n\n") if "multiply" in part.partition("\n")[0] for loop in tile_loops(part)
    ]
    assert loops and not [line for loop in loops for line in loop if re.search("mm.*%rsp|%rsp.*mm", line)]
