#!/bin/sh
# Runs the tests that exercise the core under AddressSanitizer and UBSan. Needs Linux and gcc.
# Any arguments go to pytest, in place of the usual choice of tests.
set -eu
cd "$(dirname "$0")/.."

environment=$PWD/.venv-sanitize
CC=gcc fuzz/install.sh "$environment" test

# Memory figures and resource limits would measure the sanitizer.
[ $# -gt 0 ] || set -- tests/core tests/fields tests/images tests/formats tests/pipeline tests/commit tests/files tests/writer \
    tests/contract/test_round_trip.py tests/contract/test_damage.py \
    --ignore tests/writer/test_bounded.py \
    --ignore tests/formats/test_hdf5_child.py \
    --ignore tests/formats/test_hdf5_damage.py \
    --ignore tests/formats/test_hdf5_soundness.py \
    --deselect tests/formats/test_hdf5_layout.py::test_bounded

# ASan reports to files, since a test may expect its subprocess to fail and not ask why.
reports=$environment/reports
rm -rf "$reports"
mkdir "$reports"

# ASan must be loaded first, and must find the C++ runtime then if NumPy is to throw exceptions.
# Python leaves memory for the exit to free, so leaks are not looked for.
status=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
    ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:log_path='$reports/asan'" \
    UBSAN_OPTIONS=print_stacktrace=1 \
    PYTHONMALLOC=malloc PYTHONPATH= \
    "$environment/bin/python" -m pytest --full --capture=sys --timeout=600 "$@" || status=$?

if grep -rqs -e 'ERROR: ' -e 'runtime error' "$reports"; then
    cat "$reports"/* >&2
    exit 1
fi
exit $status
