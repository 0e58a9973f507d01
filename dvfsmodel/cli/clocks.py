"""dvfsmodel clocks"""

import typer

from dvfsmodel.cli.device_options import DeviceOption
from dvfsmodel.cli.output import Format, FormatOption, print_records

app = typer.Typer(no_args_is_help=True)


@app.callback()
def clocks() -> None:
    """The local GPU's clocks.

    Example: dvfsmodel clocks reset
    """


@app.command()
def reset(device: DeviceOption = 0, form: FormatOption = Format.table) -> None:
    """Give the clocks back to the driver, after a sweep that was killed together with its watchdog.

    Needs root. A lock cannot be read back, so this also erases one that an administrator set. A power
    limit goes back only if that sweep changed it.

    Example: dvfsmodel clocks reset --device 1
    """
    from dvfsmodel.device import control
    from dvfsmodel.device.local import local_gpu
    from dvfsmodel.device.user import become_caller

    become_caller()
    local = local_gpu(device)
    print_records([{"gpu": local.gpu.name, "reset": setting} for setting in control.reset(local)], form)
