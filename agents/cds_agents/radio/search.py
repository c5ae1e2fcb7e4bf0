"""The genetic search of the radio engines, and the AWGN estimate that is its fitness function."""

import math

import numpy as np

from cds_gym._support.kernels import inline, kernel, random_bits, uniform
from cds_gym.radio import rules

# After hard-decision decoding, a path at distance d wins about C(2t − 1, t) p^t of the time, t = ⌈d / 2⌉, if
# the channel's BER p is small. So each code's BER is a polynomial in p; column t holds the factor of p^t.
_POLYNOMIALS = np.zeros((len(rules.CODES), 10))
for _row, _code in zip(_POLYNOMIALS, rules.CODES, strict=True):
    for _distance, _weight in _code.spectrum or ((1, 1),):
        _flips = (_distance + 1) // 2
        _row[_flips] += _weight / _code.inputs * math.comb(2 * _flips - 1, _flips)


@kernel
def estimate(knobs: tuple[int, int, int, int], situation: np.ndarray, peak_bits: int, paper: bool) -> float:
    """The fitness (Eq. 7) that AWGN formulas predict: nearest-neighbour errors, then the code's polynomial.

    `situation` holds the SINR in dB at a power of 0 dBm, and the mission's three weights.
    """
    power, modulation, code, length = knobs
    sinr = 10 ** ((situation[0] + rules.POWERS_DBM[power]) / 10)
    bits = rules.BITS_PER_SYMBOL[modulation]
    if bits == 1:
        channel_ber = math.erfc(math.sqrt(sinr)) / 2
    else:
        neighbours = 4 * (1 - 1 / (1 << bits // 2))
        channel_ber = neighbours / bits * math.erfc(math.sqrt(1.5 * sinr / ((1 << bits) - 1))) / 2
    ber = 0.0
    for flips in range(_POLYNOMIALS.shape[1] - 1, 0, -1):
        ber = (ber + _POLYNOMIALS[code, flips]) * channel_ber
    ber = min(ber, 0.5)
    packet_errors = 1 - math.exp(-ber * rules.packet_bits(length))
    return (
        situation[1] * rules.ber_utility(ber, paper)
        + situation[2] * rules.power_utility(power)
        + situation[3] * rules.throughput(modulation, code, length, packet_errors) / peak_bits
    )


@inline
def _gene_bits(levels: int) -> int:
    bits = 0
    while 1 << bits < levels:
        bits += 1
    return bits


@inline
def _take_gene(chromosome: int, levels: int) -> tuple[int, int]:
    """The level in a chromosome's lowest gene, and the rest. Gray code keeps neighbours one flip apart."""
    bits = _gene_bits(levels)
    level = chromosome & ((1 << bits) - 1)
    for shift in (1, 2, 4):
        level ^= level >> shift
    return min(level, levels - 1), chromosome >> bits


@kernel
def decode(chromosome: int, levels: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    """The levels of power, modulation, code and packet length that a bit string stands for."""
    power, rest = _take_gene(chromosome, levels[0])
    modulation, rest = _take_gene(rest, levels[1])
    code, rest = _take_gene(rest, levels[2])
    return power, modulation, code, _take_gene(rest, levels[3])[0]


@kernel
def search(
    situation: np.ndarray,
    seeds: np.ndarray,
    levels: tuple[int, int, int, int],
    paper: bool,
    crossover: float,
    mutation: float,
    population: int,
    generations: int,
    seed: int,
    decision: int,
) -> tuple[int, float, int]:
    """Evolve chromosomes, and return the best one, its fitness and the fitness evaluations spent.

    The first population is `seeds`, filled up at random. In each generation the fitter half lives on and
    breeds the other half, by one-point crossover and bit flips. A copy of a parent is not evaluated again.
    """
    bits = _gene_bits(levels[0]) + _gene_bits(levels[1]) + _gene_bits(levels[2]) + _gene_bits(levels[3])
    peak_bits = rules.BITS_PER_SYMBOL[levels[1] - 1]
    key, draws = random_bits(seed, decision), population
    parents, children = (population + 1) // 2, population // 2
    chromosomes, fitness = np.empty(population, np.int64), np.empty(population)
    for member in range(population):
        chromosome = seeds[member] if member < len(seeds) else _below(1 << bits, key, member)
        chromosomes[member] = chromosome
        fitness[member] = estimate(decode(chromosome, levels), situation, peak_bits, paper)
    evaluations = population
    _rank(chromosomes, fitness)

    for _ in range(generations):
        for member in range(parents, parents + children):
            mother, father = _below(parents, key, draws), _below(parents, key, draws + 1)
            child = chromosomes[mother]
            if uniform(random_bits(key, draws + 2)) < crossover:
                tail = (2 << _below(bits - 1, key, draws + 3)) - 1
                child = (child & ~tail) | (chromosomes[father] & tail)
            for bit in range(bits):
                child ^= (uniform(random_bits(key, draws + 4 + bit)) < mutation) << bit
            draws += 4 + bits
            chromosomes[member] = child
            if child == chromosomes[mother] or child == chromosomes[father]:
                fitness[member] = fitness[mother if child == chromosomes[mother] else father]
            else:
                fitness[member] = estimate(decode(child, levels), situation, peak_bits, paper)
                evaluations += 1
        _rank(chromosomes, fitness)
    return chromosomes[0], fitness[0], evaluations


@inline
def _below(count: int, key: np.uint64, counter: int) -> int:
    return int(uniform(random_bits(key, counter)) * count)


@kernel
def _rank(chromosomes: np.ndarray, fitness: np.ndarray) -> None:
    """Put the fittest first, in place. Insertion suits a population whose first half is already in order."""
    for member in range(1, len(fitness)):
        chromosome, value, place = chromosomes[member], fitness[member], member
        while place and fitness[place - 1] < value:
            chromosomes[place], fitness[place] = chromosomes[place - 1], fitness[place - 1]
            place -= 1
        chromosomes[place], fitness[place] = chromosome, value
