"""Compile the Triton kernels without a GPU: ``compile_kernels.py 90 [--every-width]``.

The attention kernels take six launches for each width, so by default each gets only some widths.
"""

import sys
from itertools import product

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from torch_geometric_signed.ops.attention import with_triton as attention
from torch_geometric_signed.ops.backends import with_triton as products

ARCHITECTURE = int(sys.argv[1])

SIZES = ("num_rows", "num_segments", "num_entries", "width")


def check(kernel, width, integers, floats, **constants):
    channels = min(128, triton.next_power_of_2(width))
    constants |= {"SEGMENT": 64, "ROWS": min(128, 1024 // channels), "CHANNELS": channels}
    types = floats | dict.fromkeys(("index", "ptr", "row", "col", "order"), f"*{integers}")
    types |= dict.fromkeys(SIZES, integers) | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    used = {name: value for name, value in constants.items() if name in signature}
    # As at a launch, where aligned pointers and widths select other code.
    aligned = [k for k, n in enumerate(signature) if n == "width" or "*" in signature[n]]
    hints = {(k,): [["tt.divisibility", 16]] for k in aligned}
    if descriptor := getattr(triton.backends.compiler, "AttrsDescriptor", None):  # Triton 3.2
        properties = {"tt.divisibility": aligned, "tt.equal_to": []}
        hints = descriptor.from_dict({"cls": "AttrsDescriptor", "arg_properties": properties})
        signature = {name: kind for name, kind in signature.items() if name not in used}
    source = ASTSource(kernel, signature, used, hints)
    compiled = triton.compile(source, target=GPUTarget("cuda", ARCHITECTURE, 32))
    print(f"sm_{ARCHITECTURE}" in compiled.asm["ptx"] and len(compiled.asm["cubin"]) > 0)


for kind, integers, width in (("fp32", "i32", 16), ("fp16", "i64", 32), ("bf16", "i32", 64)):
    floats = dict.fromkeys(("x", "a", "b"), f"*{kind}")
    unweighted = {"value": None} if kind == "fp16" else {}
    for kernel in (products.segment_kernel, products.row_kernel):
        check(kernel, width, integers, floats | {"out": f"*{kind}"}, **unweighted)
    check(products.dot_kernel, width, integers, floats)

PASSES = [
    (attention.forward_kernel, {}),
    (attention.backward_kernel, {}),
    (attention.backward_kernel, {"grad_value": None}),
]
SHAPES = [(1, 1), (2, 2), (4, 1), (8, 2), (16, 4), (32, 8), (33, 3), (64, 16), (128, 8), (512, 16)]
cases = list(product(SHAPES, PASSES, (True, False)))
step = 1 if "--every-width" in sys.argv else 4
for k, ((width, heads), (kernel, constants), is_segment) in enumerate(cases):
    if (k + (k // 12 + ARCHITECTURE // 10) % 4) % step == 0:
        options = {"WIDTH": width, "HEADS": heads, "IS_SEGMENT": is_segment}
        options |= {} if heads in (2, 8) else {"scale": None}
        check(kernel, width, "i64" if width == 33 else "i32", {}, **options, **constants)
