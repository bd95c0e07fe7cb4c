#!/bin/bash
# Usage: wine.sh [ARGUMENT...]
# Compiles the core with MinGW, and runs Python for Windows on it under Wine: the smoke program and
# a part of the tests, or else the arguments. Needs micromamba, and Debian's wine, wine64 and
# gcc-mingw-w64-x86-64-win32.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/.venv-wine
windows=$root/windows
packages=$windows/Lib/site-packages
version=3.11

# Wine's own C library lacks functions that NumPy calls, and its debugger would wait for a click.
export WINEPREFIX="$root/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d'
export PYTHONPATH=

# Wine's Python cannot start on a terminal or a file, only on pipes.
wine_python() {
    true | wine "$windows/python.exe" "$@" 2>&1 | cat
}

if [ ! -e "$root/installed" ]; then
    rm -rf "$root"
    "${PYTHON:-python3}" -m venv "$root/tools"
    "$root/tools/bin/pip" install --quiet --upgrade pip cython numpy
    micromamba create --quiet --yes --prefix "$windows" --platform win-64 --channel conda-forge \
        "python=$version"
    rm -r "$windows/lib"  # which would hide Lib
    # pip goes by this system's markers, so it would leave out colorama.
    "$root/tools/bin/pip" install --quiet --target "$packages" --platform win_amd64 \
        --python-version $version --only-binary :all: --group test \
        colorama distlib h5py ijson isal numpy pillow pyarrow pyyaml rich simplejpeg typer
    winecfg -v win10
    # Extensions in Rust, such as the one that typer brings, need a library that Wine 8 lacks.
    echo 'char SystemFunction036(void *, long);
        int ProcessPrng(void *to, long size) { return SystemFunction036(to, size); }' |
        x86_64-w64-mingw32-gcc -shared -x c - -o "$windows/bcryptprimitives.dll"
    wine_python -c 'import distlib.scripts, sysconfig
distlib.scripts.ScriptMaker(None, sysconfig.get_path("scripts")).make("recstream=recstream._cli:main")'
    touch "$root/installed"
fi

# Python links to the universal C library, whose descriptors the core must share.
x86_64-w64-mingw32-gcc -dumpspecs | sed 's/-lmsvcrt/-lucrt/g' >"$root/specs"
mkdir -p "$packages/recstream"
find "$packages/recstream" -name '*.py' -delete
tar -cf - -C src --exclude='*.so' --exclude=__pycache__ recstream | tar -xf - -C "$packages"
for source in $(find src/recstream -name '*.pyx'); do
    module=$packages/${source#src/}
    module=${module%.pyx}.pyd
    if [ -e "$module" ] && [ -z "$(find src/recstream -newer "$module" \
        \( -path "$source" -o -name '*.pxd' -o -name '*.[ch]' \))" ]; then
        continue
    fi
    "$root/tools/bin/cython" -3 -I src -o "$root/module.c" "$source" \
        -X auto_pickle=False,binding=False,boundscheck=False,cdivision=True,wraparound=False
    x86_64-w64-mingw32-gcc -specs "$root/specs" -shared -O2 -D_UCRT -DMS_WIN64 \
        -DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION -I src/recstream/_core -I src/recstream/_images \
        -I "$(dirname "$source")" -I "$windows/include" \
        -I "$packages/numpy/_core/include" "$root/module.c" \
        $(find src -path "${source%.pyx}_*.c") "$windows"/python3??.dll -o "$module"
done

if [ $# -gt 0 ]; then
    wine_python "$@"
    exit
fi
wine_python installs/programs/smoke.py
# Wine is slow to open a file or start a process, so this leaves out the tests that do so most.
wine_python -m pytest -q -p no:cacheprovider \
    tests/cli/test_convert_*.py tests/cli/test_{every,info,merge,verify}_command.py \
    tests/convert/test_{arrays,coco,every_converter,layout,voc,voc_xml}.py \
    tests/reader/test_{belonging,paths}.py tests/formats/test_hdf5_{child,reading,writing}.py \
    tests/parts/test_{attempts,merging}.py tests/remote/test_downloads.py \
    tests/contract/test_{kills,parts,stores}.py tests/resume/test_{golden,refusals}.py \
    tests/commit tests/files tests/writer/test_{failures,options}.py
