"""Run dfs beside its peers and at scale, and write the tables and the plot that the manual shows.

python benchmarks/bench.py [PART ...] [--scale 1] [--limit 120] [--output docs]
"""

import argparse
import os
import platform
from pathlib import Path

import dfs

import adjusting
import commands
import costs
import heavy
import quality
import reading
import scaling
import stepping
import versus
from tables import Settings

PARTS = {
    "skill": quality.at_fixed_sizes,
    "size": quality.at_own_size,
    "words": quality.of_words,
    "genotypes": stepping.on_genotypes,
    "lightgbm": stepping.beside_lightgbm,
    "small": stepping.on_small_workers,
    "peers": versus.peers,
    "phases": costs.phases,
    "heavy": heavy.many_counts,
    "bed": commands.from_a_bed,
    "biobank": commands.biobank,
    "parquet": scaling.near_the_limit,
    "csv": reading.from_csv,
    "vcf": reading.from_vcf,
    "linear": scaling.linear,
    "workers": scaling.more_workers,
    "blocks": costs.by_blocks,
    "start": scaling.start_up,
    "scan": adjusting.logistic_scan,
    "weights": adjusting.weights,
}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--limit", type=float, default=120, help="seconds for a peer, or 0 to run none")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs")
    given = parser.parse_args(args)
    given.output.mkdir(parents=True, exist_ok=True)
    settings, sections = Settings(given.scale, given.limit, given.output), []
    for part in given.parts:
        sections.append(PARTS[part](settings))
        print(sections[-1], flush=True)
    header = (
        f"# Results\n\nWritten by `make bench`: dfs {dfs.__version__} on {os.cpu_count()} cores of {processor()}.\n"
        "[Benchmarks](benchmarks.md) has the method and what follows from the figures.\n"
    )
    (given.output / "results.md").write_text("\n".join([header, *sections]), encoding="utf-8")


if __name__ == "__main__":
    main()
