"""How long `tailwatch costly` takes to find a planted fault, and to clear its fix.

Fails unless each takes less than the default budget of 60 s.
"""

import sys
import tempfile
import time
from pathlib import Path

from support.shaped import shaped_repo

BAR_SECONDS = 60
CASES = {
    "headers summed again": ({"SUM_AGAIN": 1}, "costly"),
    "body copied for each chunk": ({"COPY_AGAIN": 1}, "costly"),
    "fixed": ({}, "cleared"),
}


def main():
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        repo = shaped_repo(Path(folder) / "repo")
        for name, (knobs, expected) in CASES.items():
            repo.plant(name, **knobs)
            began = time.monotonic()
            _, result = repo.tailwatch_json("costly")
            seconds = time.monotonic() - began
            print(
                f"{name}: {result['verdict']} in {seconds:.1f} s, {result['seconds']} s of them "
                f"searching {len(result['directions'])} directions"
            )
            for each in result["directions"]:
                if each["smallest"]:
                    exponent = "{value:.2f} ({low:.2f} to {high:.2f})".format(**each["exponent"])
                    print(f"  exponent {exponent}, smallest {each['smallest']['shape']}")
            passed &= result["verdict"] == expected and seconds < BAR_SECONDS
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
