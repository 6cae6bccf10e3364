#!/bin/sh
# What `make demo` shows. Run it from the root of the repository, with `core` on the path.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show core list-layers
show core check docs/examples/residual.arch --nfeat 80 --nlabel 29
show core check docs/examples/mistake.arch --nfeat 8 --nlabel 7 || test $? -eq 1
show core import tests/data/cases/net_conv_glu.bin -o "$work/imported"
show python docs/examples/demo/compare.py "$work/imported" tests/data/cases/net_conv_glu.npz
show core train --flagsfile docs/examples/demo/train.cfg --rundir "$work/run"
show core transcribe "$work/run/best" docs/examples/demo/test.lst
show core test "$work/run/best" docs/examples/demo/test.lst
