"""Find, show and mend a lock-order deadlock: python examples/deadlock.py [picture.svg]"""

import sys
from pathlib import Path

import surefold as sf


def transfer(balances, source, target, amount):
    balances[source] -= amount
    balances[target] += amount


def payments(lock_order):
    """Two customers pay each other. Each locks both accounts, in the order that `lock_order` gives."""
    wf = sf.Workflow()
    balances = wf.input("balances")
    accounts = {name: wf.mutex(name=name) for name in ("ada", "bob")}
    for source, target, amount, checks in [("ada", "bob", 30, 0), ("bob", "ada", 5, 3)]:
        with wf.lane(f"{source} pays {target}"):
            for _ in range(checks):  # Bob is slower to start, which hides the bug in an ordinary run.
                wf.task(len, balances, name="check")
            first, second = lock_order([source, target])
            wf.lock(accounts[first])
            wf.lock(accounts[second])
            wf.task(transfer, balances, source, target, amount)
            wf.unlock(accounts[second])
            wf.unlock(accounts[first])
    return wf


def main(picture_path=None):
    careless = payments(lock_order=list)
    inputs = {"balances": {"ada": 100, "bob": 100}}
    print("Locking the payer first, an ordinary run ends:", careless.run(inputs).state)

    report = careless.check()
    print(f"\nBut the checker says it is {report.verdict}. Replaying the order that it found:")
    try:
        careless.run(inputs, schedule=report.schedule)
    except sf.DeadlockError as deadlock:
        print(deadlock)
        print(f"\nAs Mermaid:\n{deadlock.picture().mermaid()}")
        if picture_path:
            Path(picture_path).write_text(deadlock.picture().svg(), encoding="utf-8")

    mended = payments(lock_order=sorted)
    print("Locking in alphabetical order, it is", mended.check())
    balances = {"ada": 100, "bob": 100}
    mended.run({"balances": balances})
    print(balances)


if __name__ == "__main__":
    main(*sys.argv[1:2])
