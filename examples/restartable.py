"""train.py, made fit to be stopped and started again, on another type of GPU if need be:

    fairslice run --restartable --gpu-mem 8G -- python restartable.py

On SIGTERM it finishes the step, saves and exits. When it finds a saved state, it goes on from
there. It needs a real GPU.
"""

import argparse
import os
import signal
import sys
import threading

import torch
from torch import nn

from train import draw_batch


def save(state: dict, path: str) -> None:
    """Replaces the file in one step, so that a kill leaves the old one whole."""
    torch.save(state, path + ".new")
    os.replace(path + ".new", path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small classifier, across restarts.")
    parser.add_argument("--steps", type=int, default=20000)
    parser.add_argument("--state", default=f"state-{os.environ.get('FAIRSLICE_JOB_ID', 0)}.pt")
    options = parser.parse_args()

    # The handler only takes note: a state saved in mid-step would be half updated.
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: stop.set())

    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(8, 1024), nn.ReLU(), nn.Linear(1024, 4)).cuda()
    optimiser = torch.optim.Adam(model.parameters())
    done = 0
    if os.path.exists(options.state):
        state = torch.load(options.state, map_location="cpu")
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        torch.cuda.set_rng_state(state["random"])
        done = state["done"]

    while done < options.steps and not stop.is_set():
        points, labels = draw_batch(4096)
        loss = nn.functional.cross_entropy(model(points), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        done += 1
        if done % 200 == 0 or done == options.steps:
            print(f"step {done}/{options.steps} loss {loss.item():.4f}")

    # At the end too, since a signal that comes just then starts the job once more.
    save({"model": model.state_dict(), "optimiser": optimiser.state_dict(),
          "random": torch.cuda.get_rng_state(), "done": done}, options.state)
    sys.exit(0 if done >= options.steps else 128 + signal.SIGTERM)


if __name__ == "__main__":
    main()
