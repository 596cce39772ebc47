import numpy as np

import surefold as sf
from corpus.registry import program

MASK = 0xFFFFFFFFFFFFFFFF
MERSENNE = 2**61 - 1


def keys(rng, *shape):
    return rng.integers(0, 2**64, shape, np.uint64)


def split_mix(z):
    z = (z + 0x9E3779B97F4A7C15) & MASK
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK
    return z ^ (z >> 31)


@program(lambda rng: (rng.integers(0, 256, (67, 13), np.uint8),))
def fnv_of_rows(records):
    hashes = np.empty(len(records), np.uint64)
    for i in sf.prange(len(records)):
        h = 0xCBF29CE484222325
        for byte in records[i]:
            h = ((h ^ byte) * 0x100000001B3) & MASK
        hashes[i] = h
    return hashes


@program(lambda rng: (rng.integers(0, 256, (35, 9), np.uint8),))
def crc32_of_rows(records):
    table = np.empty(256, np.uint32)
    for n in sf.prange(256):
        c = n
        for _ in range(8):
            c = 0xEDB88320 ^ (c >> 1) if c & 1 else c >> 1
        table[n] = c
    out = np.empty(len(records), np.uint32)
    for i in sf.prange(len(records)):
        crc = 0xFFFFFFFF
        for j in range(records.shape[1]):
            crc = table[(crc ^ records[i, j]) & 0xFF] ^ (crc >> 8)
        out[i] = crc ^ 0xFFFFFFFF
    return out


@program(lambda rng: (keys(rng, 151), 16, 3))
def bloom_filter(items, words, probes):
    assert words > 0
    bits = np.zeros(words, np.uint64)
    for i in sf.prange(len(items)):
        h = items[i]
        for _ in range(probes):
            h = split_mix(h)
            bits[(h >> 6) % words] |= 1 << (h & 63)
    return bits


@program(lambda rng: (keys(rng, 301),))
def hyperloglog(items):
    registers = np.zeros(64, np.uint8)
    checksum = 0
    for i in sf.prange(len(items)):
        h = split_mix(items[i])
        checksum ^= h
        bucket = h & 63
        rest = h >> 6
        rank = 1
        while rest & 1 == 0 and rank < 59:
            rest >>= 1
            rank += 1
        registers[bucket] = max(registers[bucket], rank)
    return registers, checksum


@program(
    lambda rng: (
        rng.integers(0, 2**40, (9, 11)),
        rng.integers(1, MERSENNE, 19),
        rng.integers(0, MERSENNE, 19),
    )
)
def min_hash(documents, a, b):
    assert len(a) == len(b)
    signatures = np.full((len(documents), len(a)), MERSENNE)
    for d in sf.prange(len(documents)):
        for k in range(len(a)):
            for token in documents[d]:
                h = (a[k] * token % MERSENNE + b[k]) % MERSENNE
                if h < signatures[d, k]:
                    signatures[d, k] = h
    return signatures


def power_mod(base, exponent, modulus):
    result = 1
    while exponent > 0:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


@program(lambda rng: (np.append(rng.integers(5, 2**62, 34) | 1, MERSENNE),))
def fermat_test(candidates):
    probable = np.empty(len(candidates), np.bool_)
    for i in sf.prange(len(candidates)):
        n = candidates[i]
        probable[i] = all(power_mod(base, n - 1, n) == 1 for base in (2, 3))
    return probable
