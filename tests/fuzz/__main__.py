import argparse
import importlib
import json
import math
import os
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from fuzz.judge import Judge
from fuzz.shrinking import shrink

KINDS = "calls", "containers", "loops", "nests", "scalars", "scripts"


def _options():
    parser = argparse.ArgumentParser("fuzz", description="Generate programs, and judge what they give.")
    parser.add_argument("--kind", choices=KINDS, default="loops", help="see docs/guarantees.md")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000, help="how many programs")
    parser.add_argument("--variants", type=int, default=1, help="how many to try on each program")
    parser.add_argument("--only", help="try just this variant")
    parser.add_argument("--thorough", action="store_true", help="ask the oracle about the longest runs too")
    parser.add_argument("--findings", type=int, default=math.inf, help="stop after so many")
    parser.add_argument("--examples", type=int, default=1, help="how many to show for each signature")
    parser.add_argument("--shrink", type=float, default=60, help="seconds to spend on each of those")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after so long")
    parser.add_argument("--json", type=Path, help="save the tally in this file")
    options = parser.parse_args()
    kind = importlib.import_module(f"fuzz.{options.kind}")
    if options.only and options.only not in kind.ROTATION:
        parser.error(f"--only takes one of {', '.join(sorted(set(kind.ROTATION)))}")
    return options, kind


def main():
    options, kind = _options()
    tally, seeds = Counter(), defaultdict(list)  # Seeds by the signature of their finding.
    deadline = time.monotonic() + 60 * options.minutes
    with Judge(kind.examine, options.thorough) as judge:
        for seed in range(options.first, options.first + options.count):
            turn = seed % len(kind.ROTATION)
            names = list(dict.fromkeys(kind.ROTATION[turn:] + kind.ROTATION[:turn]))[: options.variants]
            case = kind.generate(seed)
            if finding := judge(case, [options.only] if options.only else names, tally):
                seeds[finding.signature].append(seed)
                if len(seeds[finding.signature]) <= options.examples:
                    _report(kind, case, finding, judge, options.shrink)
            tally.update(programs=1, findings=bool(finding))
            if tally["findings"] >= options.findings or time.monotonic() > deadline:
                break
            if tally["programs"] % 500 == 0:
                print(_summary(kind, tally), flush=True)
    refusals = [(key, count) for key, count in tally.most_common() if key.startswith("refused: ")]
    for reason, count in refusals[:20]:
        print(f"{count} times {reason}")
    for signature, found in sorted(seeds.items(), key=lambda group: -len(group[1])):
        print(f"{len(found)} times found: {signature} (seeds {', '.join(map(str, found[:8]))})")
    print(f"{_summary(kind, tally)}; {sum(os.times()[:4]):.0f} CPU seconds")
    if options.json:
        options.json.write_text(json.dumps(tally))
    return bool(seeds)


def _report(kind, case, finding, judge, seconds):
    print(f"=== seed {case.seed}, {finding.variant}: {finding.signature}", flush=True)
    finding = shrink(kind, case, finding, lambda smaller: judge(smaller, [finding.variant]), seconds)
    print(f"{finding.details}\nrun {finding.run}\n{case.shown()}", flush=True)


def _summary(kind, tally):
    return f"{tally['programs']} programs, {tally['findings']} findings: {kind.summary(tally)}"


if __name__ == "__main__":
    sys.exit(main())
