"""A steady PyTorch load that counts the steps it finishes in a window, as the example spin does."""

import argparse
import collections
import json
import os
import time
from pathlib import Path

import torch

STEPS_IN_FLIGHT = 4


def await_start(start_file):
    Path(f"{start_file}.{os.getpid()}").touch()
    while not (start_file.exists() and start_file.read_text().endswith("\n")):
        time.sleep(0.01)
    start_s = int(start_file.read_text()) / 1e9
    time.sleep(max(0, start_s - time.monotonic()))
    return start_s


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, required=True, help="of the square matrices")
    parser.add_argument("--products", type=int, required=True, help="in a step")
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--warm-up", type=float, required=True)
    parser.add_argument("--start-file", type=Path, required=True)
    arguments = parser.parse_args()

    left, right, product = torch.rand(3, arguments.size, arguments.size, device="cuda")
    torch.mm(left, right, out=product)
    torch.cuda.synchronize()

    opens_s = await_start(arguments.start_file) + arguments.warm_up
    closes_s = opens_s + arguments.seconds
    in_flight = collections.deque()
    n_steps = 0
    while time.monotonic() < closes_s:
        for _ in range(arguments.products):
            torch.mm(left, right, out=product)
        in_flight.append(torch.cuda.Event())
        in_flight[-1].record()
        if len(in_flight) == STEPS_IN_FLIGHT:
            in_flight.popleft().synchronize()
            n_steps += opens_s <= time.monotonic() < closes_s
    torch.cuda.synchronize()
    print(json.dumps({"window_steps": n_steps}))


if __name__ == "__main__":
    main()
