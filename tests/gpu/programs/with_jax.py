"""JAX. Small whole numbers, so that the bits do not depend on which kernels XLA's tuner picks."""

import jax
import jax.numpy as jnp
import numpy

from protocol import BLOCK_BYTES, digest, driver_card_bytes, report


@jax.jit
def advance(state, weights):
    return ((state @ weights).astype(jnp.int32) % 7).astype(jnp.float32)


def compute():
    assert jax.default_backend() == "gpu", "JAX is not using the GPU"
    random = numpy.random.default_rng(1)
    state, weights = (jnp.asarray(random.integers(7, size=(1024, 1024)).astype(numpy.float32))
                      for _ in range(2))
    for _ in range(500):
        state = advance(state, weights)
    return digest(numpy.asarray(state).tobytes())


def allocate():
    return jnp.ones(BLOCK_BYTES, dtype=jnp.uint8).block_until_ready()


if __name__ == "__main__":
    # JAX has no call for the card's size. It raises RESOURCE_EXHAUSTED as either of these types.
    report(f"JAX {jax.__version__}", compute, allocate, list.clear, driver_card_bytes,
           (RuntimeError, ValueError))
