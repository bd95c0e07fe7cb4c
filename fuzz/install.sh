#!/bin/sh
# Usage: install.sh ENVIRONMENT GROUP [FLAG...]
# Installs recstream, with its core under ASan and UBSan, and a dependency group of pyproject.toml.
set -eu
environment=$1 group=$2
shift 2

# CPython's own flags have -fwrapv or -fno-strict-overflow, which would hide signed overflow.
# Cython's vectorcall with no arguments adds 0 to NULL, which clang reports.
export RECSTREAM_BUILD_FLAGS="-O1 -g1 -fno-omit-frame-pointer -fno-wrapv -fstrict-overflow \
    -DCYTHON_VECTORCALL=0 \
    -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all $*"
export PIP_DISABLE_PIP_VERSION_CHECK=1

test -x "$environment/bin/pip" || "${PYTHON:-python3}" -m venv "$environment"

# The build runs in a copy, so that no other build can pick up its objects.
copy=$environment/source
rm -rf "$copy"
mkdir "$copy"
tar -cf - --exclude='*.so' --exclude=__pycache__ \
    MANIFEST.in README.md pyproject.toml setup.py src/recstream | tar -xf - -C "$copy"

inputs=$({
    echo "${CC:-} $RECSTREAM_BUILD_FLAGS"
    cat setup.py pyproject.toml $(find src/recstream -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]' | sort)
} | cksum)
if [ "$inputs" != "$(cat "$environment/compiled" 2>/dev/null)" ]; then
    echo "Compiling the core in $environment"
    rm -f "$environment/compiled"
    "$environment/bin/python" -m pip install --quiet 'pip>=25.1'
    "$environment/bin/python" -m pip install --quiet "$copy" --group "$group"
    echo "$inputs" >"$environment/compiled"
fi

# Compiling takes a minute or two, and a change to the Python files does not need it.
packages=$("$environment/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
find "$packages/recstream" -name '*.py' -delete
cp -R "$copy/src/recstream" "$packages"
