"""C = A * transpose(B) in bf16, with tensor maps that each block builds for itself."""

import triton
import triton.language as tl


@triton.jit
def product(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, SPECIALISE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [ROWS, 64])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [COLUMNS, 64])
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [ROWS, COLUMNS])
    row, column = tl.program_id(0) * ROWS, tl.program_id(1) * COLUMNS
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in tl.range(tl.cdiv(k, 64), warp_specialize=SPECIALISE):
        sums = tl.dot(left.load([row, step * 64]), right.load([column, step * 64]).T, sums)
    out.store([row, column], sums.to(tl.bfloat16))
