"""The real daemon in the seeded worlds of tests/model: a short run."""

from model import run_model


def test_the_invariants_hold_through_every_kind_of_event(prefix):
    # Few seeds reach every kind in so few steps, so a change to the model may need another.
    counts = run_model(prefix, seed=6, n_steps=4000)

    assert [name for name, count in counts.items() if not count] == []


def test_a_seed_repeats_its_run(prefix):
    first, again, other = (run_model(prefix, seed, n_steps=300) for seed in (7, 7, 11))

    assert first == again
    assert first["digest"] != other["digest"]
