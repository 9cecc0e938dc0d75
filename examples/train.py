"""An ordinary PyTorch program, which knows nothing of fairslice:

    fairslice run --gpu-mem 8G --weight 3 -- python train.py

It needs a real GPU, since the CUDA runtime does not run on the emulator. The example `train`
learns the same task on either.
"""

import argparse

import torch
from torch import nn


def draw_batch(size: int) -> "tuple[torch.Tensor, torch.Tensor]":
    """A point's class says which of its first two pairs of coordinates agree in sign."""
    points = torch.rand(size, 8, device="cuda") * 2 - 1
    first, second = points[:, 0] * points[:, 1] > 0, points[:, 2] * points[:, 3] > 0
    return points, first.long() + 2 * second.long()


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small classifier on the GPU.")
    parser.add_argument("--steps", type=int, default=2000)
    steps = parser.parse_args().steps

    card = torch.cuda.get_device_properties(0)
    print(f"{card.name}, {card.total_memory / 2**30:.1f} GiB")

    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(8, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(),
                          nn.Linear(1024, 4)).cuda()
    optimiser = torch.optim.Adam(model.parameters())
    for step in range(1, steps + 1):
        points, labels = draw_batch(4096)
        loss = nn.functional.cross_entropy(model(points), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 200 == 0 or step == steps:
            print(f"step {step}/{steps} loss {loss.item():.4f}")

    with torch.no_grad():
        points, labels = draw_batch(16384)
        print(f"accuracy {(model(points).argmax(1) == labels).float().mean().item():.3f}")


if __name__ == "__main__":
    main()
