import argparse
import sys
import time

from fuzz.cases import generate
from fuzz.judge import Judge
from fuzz.shrinking import shrink

_ROTATING = ("eager", "256", "default", "512", "checked", "eager", "default", "emulator", "hosted")


def main():
    parser = argparse.ArgumentParser(
        "fuzz", description="Compare generated programs across devices and widths."
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000, help="how many programs")
    parser.add_argument("--variants", type=int, default=1, help="how many to compare with scalar code")
    parser.add_argument("--only", choices=sorted(set(_ROTATING)), help="compare just this variant")
    parser.add_argument("--findings", type=int, default=1, help="stop after so many")
    parser.add_argument("--shrink", type=float, default=120, help="seconds to spend on each finding")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after so long")
    options = parser.parse_args()
    judge, findings, done = Judge(), 0, 0
    breakages = set()  # Places at which the compiler itself raised; each is shown once.
    deadline = time.monotonic() + 60 * options.minutes
    for seed in range(options.first, options.first + options.count):
        rotation = (_ROTATING[(seed + step) % len(_ROTATING)] for step in range(len(_ROTATING)))
        names = [options.only] if options.only else list(dict.fromkeys(rotation))[: options.variants]
        case = generate(seed)
        if finding := judge(case, ["scalar", *names]):
            findings += 1
            if finding.signature not in breakages:
                _report(case, finding, options.shrink)
            if " at " in finding.signature:
                breakages.add(finding.signature)
        done += 1
        if findings >= options.findings or time.monotonic() > deadline:
            break
        if done % 250 == 0:
            _summarise(done, findings, judge.tally)
    judge.close()
    _summarise(done, findings, judge.tally)
    return bool(findings)


def _report(case, finding, seconds):
    judge, names = Judge(), list(dict.fromkeys(["scalar", finding.variant]))
    finding = shrink(case, finding, lambda smaller: judge(smaller, names), seconds)
    judge.close()
    print(f"=== seed {case.seed}, {finding.variant}: {finding.signature}\n{finding.details}\n{finding.run}")
    for parameter in case.parameters:
        print(" ", *filter(None, parameter))
    print(case.source[case.source.index("def ") :], flush=True)


def _summarise(done, findings, tally):
    print(
        f"{done} programs, {findings} findings: {tally['lanes']} had lanes, {tally['threads']} threads and"
        f" {tally['races']} a certain race; {tally['completed']} of {tally['runs']} runs raised nothing",
        flush=True,
    )


if __name__ == "__main__":
    sys.exit(main())
