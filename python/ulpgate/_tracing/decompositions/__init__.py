"""The ATen ops that formulas lack, in terms of those that they have."""

import functools
from typing import Any

from torch._decomp import core_aten_decompositions, get_decompositions

from ulpgate._tracing.decompositions import orders, plain, scatters  # noqa: F401
from ulpgate._tracing.decompositions.parts import OURS, aten
from ulpgate._tracing.rules import RULES

# PyTorch has decompositions of these too, beside its core table.
_BORROWED = """_adaptive_avg_pool2d _batch_norm_no_update _batch_norm_with_update_functional
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training addmv dist elu grid_sampler_2d hardtanh narrow_copy
    native_batch_norm native_group_norm native_layer_norm permute_copy repeat_interleave unbind_copy
    upsample_bicubic2d upsample_bilinear2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d view_copy"""


@functools.cache
def decompositions() -> dict[Any, Any]:
    borrowed = [getattr(aten, name) for name in _BORROWED.split() if hasattr(aten, name)]
    table = dict(core_aten_decompositions().items()) | get_decompositions(borrowed)
    return {op: way for op, way in table.items() if op.overloadpacket.__name__ not in RULES} | OURS
