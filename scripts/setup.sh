# shellcheck shell=bash
# Installs what is missing and builds. The other scripts source this; all but `step` prints to stderr.
#
#   ULPGATE_PACKAGES   conda or apt (default: conda on x86, if micromamba, mamba or conda is on PATH)
#   ULPGATE_BUILD      the build folder (default: build, in the checkout)
#   ULPGATE_UNITY      OFF compiles each source alone, which is quicker after a change to one
#   ULPGATE_CROSS_BUILD  the build folder for Arm (default: aarch64, in the build folder)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
conda=$(command -v micromamba mamba conda | head -n 1 || true)
# The pinned versions below are x86's. On Arm it is Debian's packages that are tested.
packages=${ULPGATE_PACKAGES:-$([[ -n $conda && $(uname -m) != aarch64 ]] && echo conda || echo apt)}
build=${ULPGATE_BUILD:-$root/build}
# shellcheck disable=SC2034 # for the scripts that source this
arm_build=${ULPGATE_CROSS_BUILD:-$build/aarch64}

conda_libraries=(
  'onednn=3.13.4=omp*' 'openblas=0.3.34=pthreads*' catch2=3.16.0 cli11=2.7.2 dlpack=1.3 fmt=12.2.0
  libhwy=1.4.0 mpfr=4.2.2 nlohmann_json=3.12.0 pugixml=1.15 sleef=3.9.0 xxhash=0.8.3
)
apt_libraries=(
  libdnnl-dev libopenblas-dev catch2 libcli11-dev libdlpack-dev libfmt-dev libhwy-dev libmpfr-dev
  nlohmann-json3-dev libpugixml-dev libsleef-dev libxxhash-dev
)

fail() {
  echo "$1" >&2
  exit "${2:-3}"
}

step() { echo "== $1 (at $SECONDS s)"; }

apt_install() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  command -v apt-get > /dev/null || fail "there is no apt-get here; please install: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  echo "installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 || echo "going on with the package lists at hand" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 ||
    fail "could not install: ${missing[*]}"
}

# need_programs PROGRAM:PACKAGE... installs the packages of those that are not on PATH.
need_programs() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair%%:*}" > /dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# conda_environment FOLDER PACKAGE... makes it anew unless it was made from the same list.
conda_environment() {
  local folder=$1
  shift
  [[ $(cat "$folder/.ulpgate-packages" 2> /dev/null) != "$*" ]] || return 0
  [[ -n $conda ]] || fail "this needs micromamba, mamba or conda on PATH"
  echo "installing from conda-forge into $folder: $*" >&2
  rm -rf "$folder"
  "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 ||
    fail "conda-forge could not provide: $*"
  echo "$*" > "$folder/.ulpgate-packages"
}

# python_environment FOLDER REQUIREMENT... is the same for a virtual environment and pip.
python_environment() {
  local folder=$1
  shift
  [[ $(cat "$folder/.ulpgate-packages" 2> /dev/null) != "$*" || ! -e $folder/bin/python ]] || return 0
  python3 -c 'import ensurepip' 2> /dev/null || apt_install python3-venv
  echo "installing from PyPI into $folder: $*" >&2
  { python3 -m venv --clear "$folder" && "$folder/bin/pip" install --quiet "$@"; } >&2 ||
    fail "pip could not provide: $*"
  echo "$*" > "$folder/.ulpgate-packages"
}

# What the Python package is tested with. It is several gigabytes, so all checkouts share it.
python_libraries=${XDG_CACHE_HOME:-$HOME/.cache}/ulpgate/python
install_python_libraries() {
  python_environment "$python_libraries" torch==2.16.0 triton==3.9.0 jax==0.10.2 onnx==1.24.0 numpy==2.4.6 \
    ml_dtypes==0.7.0 pytest==9.2.0 pytest-xdist==3.9.0
}

# build_in FOLDER TARGET CMAKE_ARGUMENT... is silent when there is nothing to do.
build_in() {
  local folder=$1 target=$2
  shift 2
  if [[ $(cat "$folder/.ulpgate-configured" 2> /dev/null) != "$*" ]]; then
    rm -f "$folder/CMakeCache.txt"
    cmake -B "$folder" -G Ninja --log-level=WARNING "$@" >&2 || fail "CMake could not configure $folder"
    echo "$*" > "$folder/.ulpgate-configured"
  fi
  ninja -C "$folder" -j "$(nproc)" "$target" |
    sed -u '/^ninja: \(Entering\|no work\)/d; /Re-checking globbed/d' >&2 || fail "the build failed"
}

need_build_tools() {
  need_programs c++:g++ cmake:cmake ninja:ninja-build pkg-config:pkg-config
}

# Scripts that start at once, such as shards, take turns.
exclusively() {
  mkdir -p "$root/.deps"
  (flock 9 && "$@") 9> "$root/.deps/lock"
}

# Sets `libraries` to their prefix, which is empty for the system's.
install_libraries() {
  need_build_tools
  libraries=""
  case $packages in
    conda)
      libraries=$root/.deps/env
      conda_environment "$libraries" "${conda_libraries[@]}"
      ;;
    apt) apt_install "${apt_libraries[@]}" ;;
    *) fail "ULPGATE_PACKAGES is \"$packages\"; expected conda or apt" 2 ;;
  esac
}

install_and_build() {
  install_libraries
  build_in "$build" "$1" -S "$root" -DCMAKE_PREFIX_PATH="$libraries" -DULPGATE_UNITY="${ULPGATE_UNITY:-ON}" \
    -DULPGATE_WARNINGS_AS_ERRORS="${ULPGATE_WARNINGS_AS_ERRORS:-OFF}"
}

# set_up TARGET
set_up() { exclusively install_and_build "$1"; }
