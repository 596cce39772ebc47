#!/usr/bin/env bash
# Runs the tests in one of three environments, which it makes under build/ with micromamba.
#   tools/matrix.sh oldest|newest|emulated [arguments for pytest]
set -euo pipefail
cd "$(dirname "$0")/.."
leg=$1
shift
prefix=${MATRIX:-$PWD/build/matrix}/$leg
python=("$prefix/bin/python")

create() { micromamba create -q -y -p "$prefix" -c conda-forge "$@"; }
install() { "${python[@]}" -m pip install -q "$@"; }

oldest() {
    create python=3.11 pip
    "${python[@]}" tools/floors.py >"$prefix/floors.txt"
    install -c "$prefix/floors.txt" -e '.[test]'
}

newest() {
    create python pip
    install -e '.[test]'
    # Numba holds NumPy back for months after each release. The tests that need it are skipped.
    "${python[@]}" -m pip uninstall -q -y numba
    install --upgrade numpy
}

emulated() {
    create --platform "$platform" python=3.11 libstdcxx "sysroot_$platform>=2.28"
    # The host's pip fetches the other processor's wheels, since it is many times quicker.
    local tags=(--platform "manylinux2014_$other")
    for minor in {17..28}; do tags+=(--platform "manylinux_2_${minor}_$other"); done
    python3 -m pip install -q --target "$prefix/lib/python3.11/site-packages" --upgrade --python-version 3.11 \
        --only-binary :all: "${tags[@]}" numpy llvmlite z3-solver cloudpickle platformdirs pyelftools rich \
        threadpoolctl pytest mpmath scipy pandas
}

# Emulation is over twenty times slower, and cannot start interpreters. These tests depend most on the processor.
emulated_selection() {
    "${python[@]}" -m pytest -q tests/runtime/test_{pool,other_systems}.py tests/library/test_{draws,selection}.py \
        tests/frontend/test_fastmath.py -k "same_bits or not (test_other_systems or fork)" &
    local status=0
    "${python[@]}" -m pytest -q tests/transforms/test_{nests,skewing_and_stages,irregular_loops,rare_updates}.py \
        tests/library/test_matrix_products.py || status=$?
    wait $! && return $status
}

case $leg in
oldest | newest) ;;
emulated)
    if [ "$(uname -m)" = x86_64 ]; then other=aarch64 platform=linux-aarch64; else other=x86_64 platform=linux-64; fi
    command -v "qemu-$other" >/dev/null || { echo "qemu-$other is missing: install qemu-user" >&2 && exit 1; }
    python=(env PYTHONPATH=src "qemu-$other" -cpu max -L "$prefix/$other-conda-linux-gnu/sysroot" "${python[@]}")
    ;;
*) echo "unknown environment $leg: choose oldest, newest or emulated" >&2 && exit 2 ;;
esac
if [ ! "$prefix/.installed" -nt pyproject.toml ]; then
    "$leg"
    touch "$prefix/.installed"
fi
if [ $# -gt 0 ]; then
    "${python[@]}" -m pytest -q "$@"
elif [ "$leg" = emulated ]; then
    emulated_selection
else
    "${python[@]}" -m pytest -q -n auto
fi
