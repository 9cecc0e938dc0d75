"""A Triton kernel, launched by Triton's own launcher."""

import torch
import triton
import triton.language as tl

from protocol import digest, report


@triton.jit
def scramble(values, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    value = tl.load(values + offsets, mask=inside)
    tl.store(values + offsets, (value * 75 + 74) % 65537, mask=inside)


def compute():
    values = torch.arange(1 << 24, dtype=torch.int32, device="cuda")
    for _ in range(2000):
        scramble[(triton.cdiv(values.numel(), 1024),)](values, values.numel(), BLOCK=1024)
    return digest(values.cpu().numpy().tobytes())


if __name__ == "__main__":
    report(f"Triton {triton.__version__}", compute)
