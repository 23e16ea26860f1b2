#!/bin/sh
# Usage: install-cpu-torch.sh PYTHON
# On Linux, PyPI's torch brings 3 GB of CUDA libraries. This installs the build that has none.
set -eu
python=$1
[ "$(uname)" = Linux ] || exit 0
version=$(sed -n 's/^torch==\([0-9.]*\).*/\1/p' "$(dirname "$0")/constraints.txt")
found=$("$python" -m pip show torch 2> /dev/null | sed -n 's/^Version: //p')
case $found in
    "$version"*) exit 0 ;;
    *+cpu) echo "Replacing torch $found with $version+cpu, which mocaptk is tested with." >&2 ;;
    ?*) echo "Keeping your torch $found. Uninstall it first to get the CPU build." >&2 && exit 0 ;;
esac

install() {
    "$python" -m pip install --quiet --no-compile --no-deps "$@" "torch==$version+cpu" 2> /dev/null
}

# Pip's own sources come first, since a mirror may have the build and may be all that is reachable.
install || install --retries 1 --index-url "${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}" || {
    echo "No CPU build of torch $version was found, so the one with CUDA is installed (3 GB)." >&2
    echo "If you have a mirror of PyTorch's CPU wheels, give its address as TORCH_INDEX." >&2
}
