"""dvfsmodel doctor"""

from dvfsmodel.cli.device_options import DeviceOption
from dvfsmodel.cli.output import Format, FormatOption, print_records


def doctor(device: DeviceOption = 0, form: FormatOption = Format.table) -> None:
    """Say what this machine allows, and how to get the rest. Changes no setting.

    Example: dvfsmodel doctor
    """
    from dvfsmodel.device.doctor import examine
    from dvfsmodel.device.user import become_caller

    become_caller()
    records = [finding._asdict() for finding in examine(device)]
    print_records(
        records, form, [row | {"available": "yes" if row["available"] else "no"} for row in records]
    )
