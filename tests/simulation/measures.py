"""Counting promises in memory, GPUs or weight, in place of cores."""

from dataclasses import replace
from fractions import Fraction


def worth(resource):
    """A measure of slots: the cores that go with their share of one of a node's resources."""
    return lambda pool, slot: (Fraction(slot[resource] * pool.cores, pool.shape[resource])
                               if pool.shape[resource] else 0)


WORTHS = [worth(resource) for resource in range(3)]


def weight(pool, slot):
    return max(measure(pool, slot) for measure in WORTHS)


def gpus(pool, slot):
    return slot[2]


def in_measure(promise, measure):
    factors = [Fraction(measure(promise.pool, slot), slot[0]) for slot in promise.slots]
    if all(factor == 1 for factor in factors):
        return promise
    stages = [wave.stage for window in promise.windows or [] for wave in window.waves]

    def scaled(spans):
        return [span._replace(cores=span.cores * factors[stages[index] if stages else 0])
                for index, span in enumerate(spans)]

    other = replace(promise, spans=scaled(promise.spans))
    other.assured = replace(promise.assured, spans=scaled(promise.assured.spans))
    return other


def measured(promises, measure):
    return [in_measure(promise, measure) for promise in promises]
