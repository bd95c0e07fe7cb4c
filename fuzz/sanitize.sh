#!/bin/sh
# Runs the tests that exercise the core under AddressSanitizer and UBSan. Needs Linux and gcc.
# Any arguments go to pytest, in place of the usual choice of tests.
set -eu
cd "$(dirname "$0")/.."

environment=$PWD/.venv-sanitize
CC=gcc fuzz/install.sh "$environment" test

# These tests reach every compiled module; docs/fuzzing.md says which tests reach which.
# Those that measure or limit memory are left out, because they would measure the sanitizer.
[ $# -gt 0 ] || set -- -n auto --maxprocesses 8 --dist worksteal \
    tests/core tests/fields tests/images tests/formats tests/pipeline tests/commit tests/files \
    tests/writer tests/contract/test_round_trip.py tests/contract/test_damage.py \
    tests/contract/test_checkpoints.py tests/reader/test_batches.py tests/reader/test_salvage.py \
    tests/convert/test_archives.py tests/convert/test_coco_shapes.py tests/convert/test_pairs.py \
    tests/resume/test_golden.py \
    --ignore tests/writer/test_bounded.py \
    --ignore tests/formats/test_hdf5_child.py \
    --ignore tests/formats/test_hdf5_damage.py \
    --ignore tests/formats/test_hdf5_soundness.py \
    --deselect tests/formats/test_hdf5_layout.py::test_bounded \
    --deselect tests/fields/test_instances.py::test_many_large_masks_stay_in_the_budget

# The sanitizers report to files, since a test may expect its subprocess to fail and not ask why.
# gcc's UBSan prints its report on stderr regardless, but its summary line does reach the file.
reports=$environment/reports
rm -rf "$reports"
mkdir "$reports"

# ASan must be loaded first. The C++ runtime is preloaded with it, or NumPy cannot throw exceptions.
# Leak detection is off, because Python does not free all its memory before it exits.
status=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
    ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:log_path='$reports/report'" \
    UBSAN_OPTIONS="print_stacktrace=1:print_summary=1:log_path='$reports/report'" \
    PYTHONMALLOC=malloc PYTHONPATH= PYTHONDONTWRITEBYTECODE= \
    "$environment/bin/python" -m pytest --full --capture=sys --timeout=600 "$@" || status=$?

if grep -rqs -e 'ERROR: ' -e 'SUMMARY: ' "$reports"; then
    cat "$reports"/* >&2
    exit 1
fi
exit $status
