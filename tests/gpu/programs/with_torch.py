"""PyTorch, in the mode that the first argument names."""

import os

import torch
from torch import distributed, nn

from protocol import BLOCK_BYTES, digest, parse_arguments, report

STEPS = 200


def checksum(tensors):
    return digest(b"".join(tensor.detach().cpu().numpy().tobytes() for tensor in tensors))


def new_model():
    torch.manual_seed(1)
    return nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 14 * 14, 512),
                         nn.ReLU(), nn.Linear(512, 10)).cuda()


def new_data(n_examples, seed=2):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(n_examples, 3, 16, 16, generator=generator),
            torch.randn(n_examples, 10, generator=generator))


def step(model, optimiser, inputs, targets):
    optimiser.zero_grad(set_to_none=True)
    nn.functional.mse_loss(model(inputs), targets).backward()
    optimiser.step()


def fit(model, batches):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for inputs, targets in batches:
        step(model, optimiser, inputs.cuda(non_blocking=True), targets.cuda(non_blocking=True))
    return checksum(model.parameters())


def eager():
    return fit(new_model(), [new_data(256)] * STEPS)


def expandable():
    result = eager()
    assert any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    return result


def asynchronous():
    result = eager()
    assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
    return result


def graphs():
    model = new_model()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = [tensor.cuda() for tensor in new_data(256)]
    # Libraries must set themselves up before the capture, and on a stream other than the default.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(model, optimiser, *batch)
    torch.cuda.current_stream().wait_stream(side)

    # Several captures, so that some begin while the job is being held back for its rival.
    for _ in range(5):
        graph = torch.cuda.CUDAGraph()
        optimiser.zero_grad(set_to_none=True)
        with torch.cuda.graph(graph):
            step(model, optimiser, *batch)
        for _ in range(STEPS):
            graph.replay()
        result = checksum(model.parameters())
    return result


def compiled():
    """Small whole numbers, so that the bits do not depend on which kernels the tuner picks."""
    torch.manual_seed(1)
    state, weights = (torch.randint(7, (1024, 1024)).float().cuda() for _ in range(2))
    advance = torch.compile(lambda x: ((x @ weights).int() % 7).float(), fullgraph=True)
    for _ in range(STEPS):
        state = advance(state)
    return checksum([state])


def loader():
    """The workers are forked from a process that has already used CUDA, twice over."""
    model = new_model()
    batches = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(*new_data(4096)), batch_size=64, num_workers=4,
        pin_memory=True, multiprocessing_context="fork")
    fit(model, batches)
    return fit(model, batches)


def data_parallel(backend):
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank % torch.cuda.device_count())
    distributed.init_process_group(backend)
    model = nn.parallel.DistributedDataParallel(new_model())
    result = fit(model, [new_data(256, seed=rank)] * (STEPS // 4))
    distributed.destroy_process_group()
    return result


def release(blocks):
    blocks.clear()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


MODES = {
    "eager": eager,
    "expandable": expandable,
    "async": asynchronous,
    "graphs": graphs,
    "compile": compiled,
    "loader": loader,
    "gloo": lambda: data_parallel("gloo"),
    "nccl": lambda: data_parallel("nccl"),
}

if __name__ == "__main__":
    torch.backends.cudnn.deterministic = True
    compute = MODES[parse_arguments().mode]
    if os.environ.get("LOCAL_RANK", "0") != "0":
        compute()
    else:
        report(f"PyTorch {torch.__version__}", compute,
               lambda: torch.ones(BLOCK_BYTES, dtype=torch.uint8, device="cuda"), release,
               lambda: torch.cuda.get_device_properties(0).total_memory,
               torch.cuda.OutOfMemoryError)
