#!/bin/sh
# Fuzzes each target that is named, or all of them, for FUZZ_SECONDS each. Needs Linux and clang.
# `fuzz.sh TARGET FILE` runs one saved input again.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
environment=$root/.venv-fuzz

(cd "$root" && CC=${CLANG:-clang} fuzz/install.sh "$environment" fuzz \
    -fsanitize=fuzzer-no-link)
runtime=$("$environment/bin/python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so

run() {
    # Python's own allocator hides small objects from ASan, but is quicker where Python does most.
    case $1 in
    examples | hdf5 | png | jpeg | pixels | masks | spool | arrow | records) allocator=malloc ;;
    *) allocator=pymalloc ;;
    esac
    LD_PRELOAD="$runtime libstdc++.so.6" \
        ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=32:malloc_context_size=2 \
        UBSAN_OPTIONS=print_stacktrace=1 \
        PYTHONMALLOC=$allocator PYTHONPATH="$root/tests" \
        "$environment/bin/python" "$root/fuzz/run.py" "$@"
}

if [ $# -eq 2 ] && [ -f "$2" ]; then
    run "$1" "$2"
    exit
fi
[ $# -gt 0 ] || set -- frames examples idx hdf5 webdataset parquet arrayrecord megatron commit \
    png jpeg pixels masks archives arrow records spool
for target; do
    echo "Fuzzing $target"
    run "$target" -max_total_time="${FUZZ_SECONDS:-180}"
done
