"""Run benchmarks, each in a process of its own, and write their sections of docs/benchmarks.md.

python -m benchmarks [SECTION ...]
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SECTIONS = {
    "accuracy": ["accuracy"],
    "ablation": ["ablation"],
    "lists": ["lists"],
    "future-lists": ["lists", "--split", "time"],
    "confidence": ["confidence"],
    "speed": ["speed"],
    "startup": ["startup"],
    "interfaces": ["interfaces"],
    "mdistance": ["mdistance"],
    "baselines": ["baselines"],
    "hcf": ["hcf"],
    "reading": ["reading"],
    "service": ["service"],
    "scale": ["scale"],
}


def write(section, figures):
    """Replace what stands between a section's two marks, and keep the prose around them."""
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    before, after = re.split(f"{start}.*{end}", PAGE.read_text("utf-8"), flags=re.DOTALL)
    PAGE.write_text(f"{before}{start}\n{figures.strip()}\n{end}{after}", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    sections = parser.parse_args().sections
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    if not Path(os.environ.get("SUREPICK_SHARED", ""), "data").is_dir():
        parser.error("set SUREPICK_SHARED to a folder with the rating sets: see docs/benchmarks.md")
    for section in sections:
        module, *arguments = SECTIONS[section]
        print(f"Running {section}", file=sys.stderr)
        command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
        write(
            section, subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        )


if __name__ == "__main__":
    main()
