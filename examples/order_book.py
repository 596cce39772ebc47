"""A limit order book with price and time priority, written with Python's own heaps, dicts and deques."""

import argparse
import heapq
from collections import deque

import numpy as np

import surefold as sf

BUY, SELL, CANCEL = 1, -1, 0


@sf.kernel
def match(orders):
    """Each row is a side, a price and a quantity; a cancellation has an order's number in place of the price.

    Gives the trades, as (resting order, incoming order, price, quantity), and the rest of each open order.
    """
    prices = {BUY: [], SELL: []}  # Heaps, with the best price on top.
    queues = {}  # The orders at each side and price, oldest first.
    left, trades = {}, []
    for number, (side, price, quantity) in enumerate(orders):
        if side == CANCEL:
            left.pop(price, None)
            continue
        opposite = prices[-side]
        while quantity and opposite and opposite[0] <= side * price:
            level = side * opposite[0]
            queue = queues[-side, level]
            if queue[0] in left:
                traded = min(quantity, left[queue[0]])
                trades.append((queue[0], number, level, traded))
                quantity -= traded
                left[queue[0]] -= traded
            if not left.get(queue[0]):
                left.pop(queue.popleft(), None)
            if not queue:
                del queues[-side, level]
                heapq.heappop(opposite)
        if quantity:
            if (side, price) not in queues:
                queues[side, price] = deque()
                heapq.heappush(prices[side], -side * price)
            queues[side, price].append(number)
            left[number] = quantity
    return np.array(trades), left


def random_orders(count):
    rng = np.random.default_rng(0)
    sides = rng.choice([BUY, SELL, CANCEL], count)
    prices = np.where(
        sides == CANCEL, np.arange(count) - rng.integers(1, 20, count), rng.integers(95, 106, count)
    )
    return np.column_stack([sides, prices, rng.integers(1, 100, count)])


def main():
    parser = argparse.ArgumentParser(description="Match random orders, and print a summary.")
    parser.add_argument("--orders", type=int, default=100_000, help="how many (default: %(default)s)")
    trades, left = match(random_orders(parser.parse_args().orders))
    print(f"{len(trades)} trades; {len(left)} orders are still open")


if __name__ == "__main__":
    main()
