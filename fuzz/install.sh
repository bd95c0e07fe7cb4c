#!/bin/sh
# Usage: install.sh ENVIRONMENT GROUP [FLAG...]
# Installs recstream, with its core under ASan and UBSan, and a dependency group of pyproject.toml.
set -eu
environment=$1 group=$2
shift 2

# CPython's own flags have -fwrapv or -fno-strict-overflow, which would hide signed overflow.
# Cython's vectorcall with no arguments adds 0 to NULL, which clang reports.
export RECSTREAM_BUILD_FLAGS="-O1 -g1 -fno-omit-frame-pointer -fno-wrapv -fstrict-overflow \
    -DCYTHON_VECTORCALL=0 -DRECSTREAM_GUARD_PAGES \
    -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all $*"
export PIP_DISABLE_PIP_VERSION_CHECK=1

test -x "$environment/bin/pip" || "${PYTHON:-python3}" -m venv "$environment"

# The build runs in a copy, so that no other build can pick up its objects. The copy keeps the
# sources' modification times, so only the modules that have changed are compiled again.
copy=$environment/source
compiled_files=$(find src/recstream -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]' | sort)
settings=$({
    echo "${CC:-} ${CPPFLAGS:-} $RECSTREAM_BUILD_FLAGS $compiled_files"
    cat setup.py
} | cksum)
[ "$settings" = "$(cat "$copy/settings" 2>/dev/null)" ] || rm -rf "$copy"
rm -rf "$copy/src"
mkdir -p "$copy"
echo "$settings" >"$copy/settings"
tar -cf - --exclude='*.so' --exclude=__pycache__ \
    MANIFEST.in README.md pyproject.toml setup.py src/recstream | tar -xf - -C "$copy"

inputs=$(cat "$copy/settings" pyproject.toml $compiled_files | cksum)
if [ "$inputs" != "$(cat "$environment/compiled" 2>/dev/null)" ]; then
    echo "Compiling the core in $environment"
    rm -f "$environment/compiled"
    # In an isolated build, Cython's and NumPy's files would be new each time, and so would all C.
    "$environment/bin/python" -m pip install --quiet 'pip>=25.1' 'setuptools>=77.0.1' Cython numpy
    "$environment/bin/python" -m pip install --quiet --no-build-isolation "$copy" --group "$group"
    echo "$inputs" >"$environment/compiled"
fi

# A change to the Python files alone needs no build.
packages=$("$environment/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
find "$packages/recstream" -name '*.py' -delete
cp -R "$copy/src/recstream" "$packages"
