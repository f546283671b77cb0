"""Prints the figures of docs/flags.md: `python -m benchmarks.flags [FOLDER]`.

FOLDER holds JSON Lines files of judged translations, a step each, with `source`, `translation` and `score`.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks import planted
from coordination.screening import Case, Measures, measure, screen

Step = list[tuple[Case, str | None]]  # each case with its fault: "" for none, and None if that is not known
SETS = {
    "Markdown": planted.markdown,
    "Messages": planted.messages,
    "JSON rows": planted.rows,
    "Code": planted.code,
}


def judged(folder: Path) -> Iterator[Step]:
    for path in sorted(folder.glob("*.jsonl")):
        step: Step = []
        for n, line in enumerate(map(json.loads, path.read_text().splitlines())):
            row = {"_key": str(n), "source": line["source"]}
            case = Case(
                {"out.txt": line["translation"]}, {}, {"row": row}, f"Translate this: {line['source']}"
            )
            step.append((case, path.stem if line["score"] <= 30 else "" if line["score"] >= 80 else None))
        yield step


def report(name: str, steps: Iterable[Step], show: bool) -> None:
    total: Counter[bool] = Counter()
    flagged: Counter[bool] = Counter()
    for step in steps:
        flags = screen({n: stored(measure(case)) for n, (case, _) in enumerate(step)})
        for n, (case, fault) in enumerate(step):
            if fault is not None:
                total[bool(fault)] += 1
                flagged[bool(fault)] += n in flags
                if show and bool(fault) != (n in flags):
                    verdict = f"missed {fault}" if fault else f"{flags[n][0].kind}: {flags[n][0].why}"
                    print(f"    {verdict} {case.source[:70]!r} {case.output[:70]!r}")
    shares = (
        f"{flagged[bad]:,} of {total[bad]:,} ({flagged[bad] / max(total[bad], 1):.1%})"
        for bad in (True, False)
    )
    print(f"| {name} | {' | '.join(shares)} |", flush=True)


def stored(measures: Measures) -> Measures:
    return Measures.load(json.loads(json.dumps(measures.dump())))


def speed() -> None:
    planter = planted.Planter(0, 0.1, Random(0))
    for name, make in SETS.items():
        cases = [case for case, _ in make(planter)][:400]
        start = time.process_time()
        measures = list(map(measure, cases))
        each = (time.process_time() - start) / len(cases)
        size = sum(len(case.output) for case in cases) / len(cases)
        step = {n: replace(measures[n % len(cases)], digest=str(n)) for n in range(50_000)}
        start = time.process_time()
        screen(step)
        print(
            f"| {name} | {size:,.0f} | {1000 * each:.1f} ms | {time.process_time() - start:.1f} s |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--half", type=int, choices=[0, 1], default=0, help="rules are tuned on 0 alone")
    parser.add_argument("--share", type=float, default=0.15, help="of the outputs that are damaged")
    parser.add_argument("--only", nargs="*", choices=SETS, default=SETS, help="the planted sets to take")
    parser.add_argument("--show", action="store_true", help="list each miss and each false flag")
    parser.add_argument("--speed", action="store_true", help="measure CPU time instead")
    args = parser.parse_args()
    if args.speed:
        return speed()
    if args.folder:
        report("Judged translations", judged(args.folder), args.show)
    for name in args.only:
        steps = (SETS[name](planted.Planter(args.half, args.share, Random(seed))) for seed in range(3))
        report(name, map(list, steps), args.show)
    return None


if __name__ == "__main__":
    main()
