from cbptool.cli.adapter import command
from cbptool.compiling import workers
from cbptool.options.stages import RunOptions

EXAMPLE = "cbptool compile"


@command
def run(options: RunOptions) -> None:
    """Compile every kernel into the cache now, so that no later job has to: for an image or a cluster."""
    workers.compile(**options.given())
