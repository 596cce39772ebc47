"""Backtracking, divide and conquer, searches of trees and graphs, generators and handlers."""

import math

import numpy as np

import surefold as sf

EXAMPLES = {}  # Each plain function, with what makes its arguments from a random generator.


def example(make):
    def register(function):
        EXAMPLES[function] = make
        return function

    return register


def allowed(board, row, column, digit):
    top, left = row - row % 2, column - column % 2
    box = board[top : top + 2, left : left + 2]
    return digit not in board[row] and digit not in board[:, column] and digit not in box


def solve(board):
    for row in range(4):
        for column in range(4):
            if board[row, column] == 0:
                for digit in range(1, 5):
                    if allowed(board, row, column, digit):
                        board[row, column] = digit
                        if solve(board):
                            return True
                        board[row, column] = 0
                return False
    return True


@example(lambda rng: (np.array([[0, 0, 0, 3], [0, 4, 0, 0], [0, 0, 3, 2], [0, 0, 0, 0]]),))
def sudoku(board):
    return solve(board)


@example(lambda rng: (rng.integers(1, 20, 9), 31))
def subsets_with_sum(weights, target):
    chosen, best, count = [], [], 0

    def extend(start, left):
        nonlocal count, best
        if left == 0:
            count += 1
            if len(chosen) > len(best):
                best = chosen.copy()
        for i in range(start, len(weights)):
            if weights[i] <= left:
                chosen.append(i)
                extend(i + 1, left - weights[i])
                chosen.pop()

    extend(0, target)
    return count, np.array(best)


def arrange(points, axis):
    if len(points) > 1:
        points[:] = points[np.argsort(points[:, axis])]
        arrange(points[: len(points) // 2], 1 - axis)
        arrange(points[len(points) // 2 + 1 :], 1 - axis)


def count_near(points, centre, radius, axis):
    if len(points) == 0:
        return 0
    middle = len(points) // 2
    found = int(math.hypot(points[middle, 0] - centre[0], points[middle, 1] - centre[1]) <= radius)
    gap = centre[axis] - points[middle, axis]
    if gap <= radius:
        found += count_near(points[:middle], centre, radius, 1 - axis)
    if gap >= -radius:
        found += count_near(points[middle + 1 :], centre, radius, 1 - axis)
    return found


@example(lambda rng: (rng.random((40, 2)), rng.random((20, 2))))
def kd_tree_counts(points, centres):
    arrange(points, 0)
    counts = np.empty(len(centres), np.int64)
    for i in sf.prange(len(centres)):
        counts[i] = count_near(points, centres[i], 0.3, 0)
    return counts


def flood(land, labels, i, j, label):
    if 0 <= i < land.shape[0] and 0 <= j < land.shape[1] and land[i, j] and not labels[i, j]:
        labels[i, j] = label
        return 1 + sum(flood(land, labels, row, column, label) for row, column in around(i, j))
    return 0


def around(i, j):
    for step in (-1, 1):
        yield i + step, j
        yield i, j + step


@example(lambda rng: (rng.random((9, 8)) < 0.55,))
def islands(land):
    labels, count, largest = np.zeros(land.shape, np.int32), 0, 0
    for i, j in np.ndindex(land.shape):
        size = flood(land, labels, i, j, count + 1)
        count, largest = count + (size > 0), max(largest, size)
    return labels, largest


class Cycle(Exception):
    pass


@example(lambda rng: (np.triu(rng.random((9, 9)) < 0.3, 1) | np.eye(9, k=-5, dtype=bool),))
def build_order(needs):
    state, order = np.zeros(len(needs), np.int8), []

    def visit(task):
        if state[task] == 1:
            raise Cycle(task)
        if state[task] == 0:
            state[task] = 1
            try:
                for other in range(len(needs)):
                    if needs[task, other]:
                        visit(other)
            finally:
                state[task] = 0
            state[task] = 2
            order.append(task)

    stuck = 0
    for task in range(len(needs)):
        try:
            visit(task)
        except Cycle:
            stuck += 1
    return np.array(order), stuck


def simpson(f, a, b, whole, tolerance):
    middle = (a + b) / 2
    left = (middle - a) / 6 * (f(a) + 4 * f((a + middle) / 2) + f(middle))
    right = (b - middle) / 6 * (f(middle) + 4 * f((middle + b) / 2) + f(b))
    if abs(left + right - whole) < 15 * tolerance:
        return left + right
    return simpson(f, a, middle, left, tolerance / 2) + simpson(f, middle, b, right, tolerance / 2)


@example(lambda rng: (3.0,))
def adaptive_integral(gain):
    return simpson(lambda x: 1 / (1 + gain * x * x), 0.0, 4.0, 0.0, 1e-6)


@example(lambda rng: (rng.integers(0, 3, 9), rng.integers(0, 3, 8)))
def common_subsequence(a, b):
    known = {}

    def longest(i, j):
        if i == len(a) or j == len(b):
            return 0
        try:
            return known[i, j]
        except KeyError:
            length = 1 + longest(i + 1, j + 1) if a[i] == b[j] else max(longest(i + 1, j), longest(i, j + 1))
            known[i, j] = length
            return length

    return longest(0, 0), len(known)


@example(lambda rng: (np.frombuffer(b"2*(3+4*(1+1))+7*2 ", np.uint8).copy(),))
def calculator(text):
    def total(at):
        value, at = product(at)
        while text[at] == ord("+"):
            term, at = product(at + 1)
            value += term
        return value, at

    def product(at):
        value, at = factor(at)
        while text[at] == ord("*"):
            other, at = factor(at + 1)
            value *= other
        return value, at

    def factor(at):
        if text[at] == ord("("):
            value, at = total(at + 1)
            return value, at + 1
        return int(text[at]) - ord("0"), at + 1

    return total(0)


def permutations(items, first):
    if first == len(items):
        yield items
    for i in range(first, len(items)):
        items[first], items[i] = items[i], items[first]
        yield from permutations(items, first + 1)
        items[first], items[i] = items[i], items[first]


@example(lambda rng: (rng.integers(1, 99, (5, 5)),))
def shortest_tour(distance):
    best, shortest = np.arange(len(distance)), 10**9
    for tour in permutations(np.arange(len(distance)), 1):
        length = sum(distance[tour[k - 1], tour[k]] for k in range(len(tour)))
        if length < shortest:
            best, shortest = tour.copy(), length
    return best, shortest


def merged(first, second):
    a, b = next(first, None), next(second, None)
    while a is not None or b is not None:
        if b is None or (a is not None and a <= b):
            yield a
            a = next(first, None)
        else:
            yield b
            b = next(second, None)


def multiples(step, limit):
    yield from range(step, limit, step)


@example(lambda rng: (4, 6))
def merged_multiples(a, b):
    return np.fromiter(merged(multiples(a, 50), multiples(b, 40)), np.int64)
