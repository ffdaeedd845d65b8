# Sourced by the other scripts: installs what they need on Debian and Ubuntu, and says what that is.

packages_script=$(realpath "${BASH_SOURCE[0]}")

# install_packages PACKAGE...
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. What is needed, by Debian's names: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  installed_packages=yes
  ((EUID == 0)) || as_root=(sudo)
  (
    flock 9  # two scripts may run side by side, and apt-get refuses to wait
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  ) 9<"$packages_script"
}

# What the Meson project needs, and PoCL where there is no OpenCL driver.
install_build_packages() {
  local driver=() catch2=catch2
  compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null || driver=(pocl-opencl-icd)
  install_packages g++ meson ninja-build pkg-config libeigen3-dev opencl-clhpp-headers ocl-icd-opencl-dev \
    libprotozero-dev libflatbuffers-dev nlohmann-json3-dev libcli11-dev libstb-dev libsndfile1-dev \
    libespeak-ng-dev "${driver[@]}" "$@"
  # Catch2 v3 has its libraries in a package of another name.
  apt-cache show libcatch2-dev >/dev/null 2>&1 && catch2=libcatch2-dev
  install_packages "$catch2"
}

install_test_packages() { install_build_packages libonnx-testdata libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri "$@"; }

# configure FOLDER [MESON_OPTION...]: again if packages were just installed, so that Meson finds them.
configure() {
  local again=() log
  if [[ -f $1/build.ninja ]]; then
    [[ ${installed_packages:-} ]] || return 0
    again=(--reconfigure)
  fi
  log=$(meson setup "${again[@]}" "$@") || { echo "$log" && false; }
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
  local log
  log=$("$@" 2>&1) || { echo "$log" && false; }
}

# python_with FOLDER PACKAGE...: a virtual environment.
python_with() {
  install_packages python3-venv
  [[ -d $1 ]] || python3 -m venv "$1"
  "$1/bin/pip" install -q "${@:2}"
}

# copy_working_tree FOLDER: a repository of the files as they are now, committed or not.
copy_working_tree() {
  git init -q "$1"
  git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$1"
  git -C "$1" add .
  git -C "$1" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm 'The working tree'
}
