"""Time, power and energy at the settings that were asked for."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.answers.basis import what_ifs
from dvfsmodel.answers.records import Record, kernel_records, program_record
from dvfsmodel.answers.subjects import Subject, find_subjects
from dvfsmodel.curves.choice import Prediction, Setting
from dvfsmodel.curves.tunable import Tunable


class Asked(NamedTuple):
    """With no value of a kind, the input keeps its own."""

    cores_mhz: Sequence[float] = ()
    mems_mhz: Sequence[float] = ()
    limits_w: Sequence[float] = ()

    def settings(self) -> list[Setting]:
        cores, mems, limits = (values or (None,) for values in self)
        return [Setting(core, mem, limit) for limit, mem, core in product(limits, mems, cores)]


def predict(
    inputs: Any = (),
    *,
    core_mhz: ArrayLike = (),
    mem_mhz: ArrayLike = (),
    power_limit_w: ArrayLike | None = None,
    whole_program: bool = False,
    **options: Any,
) -> list[Record]:
    """The records of `dvfsmodel predict`. Options are `model` and those of `profile`."""
    limits_w = () if power_limit_w is None else power_limit_w
    asked = Asked(*(np.atleast_1d(values).tolist() for values in (core_mhz, mem_mhz, limits_w)))
    subjects = find_subjects(inputs=inputs, mem_mhz=asked.mems_mhz, **options)
    answer = program_predictions if whole_program else kernel_predictions
    return [record for subject in subjects for record in answer(subject, asked.settings())]


def kernel_predictions(subject: Subject, settings: Sequence[Setting]) -> list[Record]:
    """A record for each kernel at each setting."""
    by_setting = []
    for asked in settings:
        curves = subject.kernels(asked.power_limit_w)
        own = Setting(*curves.reference) if subject.timeline else subject.own
        own_limit_w = None if asked.power_limit_w else own.power_limit_w
        predicted = predict_at(subject, curves, asked, own._replace(power_limit_w=own_limit_w))
        by_setting.append(kernel_records(subject, predicted, what_ifs(subject.model.gpu, asked)))
    return [record for of_one_kernel in zip(*by_setting, strict=True) for record in of_one_kernel]


def program_predictions(subject: Subject, settings: Sequence[Setting]) -> list[Record]:
    """A record for the whole program at each setting."""
    program, records = subject.program, []
    for asked in settings:
        predicted = predict_at(subject, program, asked, Setting(*program.reference, asked.power_limit_w))
        records.append(program_record(subject, predicted, what_ifs(subject.model.gpu, asked)))
    return records


def predict_at(subject: Subject, work: Tunable[Any], asked: Setting, own: Setting) -> Prediction[Any]:
    """At the clocks that were asked for, else at `own`, and under the limit of `own`."""
    gpu = subject.model.gpu
    left_mhz = np.maximum(own.core_mhz, gpu.default_core_mhz) if asked.power_limit_w else own.core_mhz
    core_mhz, mem_mhz = work.pairs.checked(
        left_mhz if asked.core_mhz is None else asked.core_mhz,
        own.mem_mhz if asked.mem_mhz is None else asked.mem_mhz,
    )
    reached_mhz = core_mhz
    if gpu.listed_max_core_mhz:  # its boost stops short of the top of its list
        reached_mhz = np.minimum(core_mhz, np.maximum(max(gpu.core_clocks_mhz), work.reference.core_mhz))
    predicted = work.predict(reached_mhz, mem_mhz, own.power_limit_w)
    return predicted._replace(core_mhz=core_mhz + 0 * predicted.core_mhz)
