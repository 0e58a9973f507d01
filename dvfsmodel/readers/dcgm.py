"""DCGM's activity fields."""

from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.readers.rows import NamedColumns

# Profile's field: the short name that `dcgmi dmon` prints, then the long ones.
DCGM_NAMES = {
    "sm_activity": ("smact", "sm_active"),
    "dram_utilisation": ("drama", "dram_active"),
    "fp32_utilisation": ("fp32a", "fp32_active"),
    "fp64_utilisation": ("fp64a", "fp64_active"),
    "fp16_utilisation": ("fp16a", "fp16_active"),
    "tensor_utilisation": ("tenso", "tensor_active", "tensor_activity"),
    "occupancy": ("smocc", "sm_occupancy"),
}
DCGM_COLUMNS = tuple(name for names in DCGM_NAMES.values() for name in names)


def dcgm_fields(columns: NamedColumns) -> dict[str, Floats]:
    return {field: first_known(*(columns[name] for name in names)) for field, names in DCGM_NAMES.items()}
