"""What bf16 and int8 cost in errors: greedy `core test` of the three trained models on the 300 test recordings.

python tests/benchmarks/precision.py [--backends onnxruntime torch]
"""

import argparse
import json
import subprocess
import sys

from measuring import SHARED, print_table

PRECISIONS = ("fp32", "bf16", "int8")


def error_rates(checkpoint, backend, precision):
    digits = SHARED / "digits"
    command = [sys.executable, "-m", "layerline", "test", checkpoint, digits / "test.lst", "--json"]
    command += ["--tokens", digits / "tokens.txt", "--backend", backend, "--precision", precision]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return "{wer:.2f} / {ter:.2f}".format(**json.loads(result.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backends", nargs="+", default=["onnxruntime", "torch"])
    backends = parser.parse_args().backends
    rows = [
        (checkpoint.parent.name, backend, *(error_rates(checkpoint, backend, precision) for precision in PRECISIONS))
        for checkpoint in sorted(SHARED.glob("trained/*/*.bin"))
        for backend in backends
    ]
    if not rows:
        sys.exit(f"this needs {SHARED / 'trained'}, which is not part of the repository")
    print("Word / token error rate, in percent\n")
    print_table(("model", "backend", *PRECISIONS), rows)


if __name__ == "__main__":
    main()
