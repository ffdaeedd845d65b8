# Sourced by scripts/test-drivers: fetches OpenCL drivers and compilers, and starts programs on them.
#
# Each is unpacked into a folder of its own under $drivers, so none is registered with the system's OpenCL loader.

# fetched NAME: runs fetch_NAME in its folder, unless that has been done.
fetched() {
  [[ ! -f $drivers/$1/complete ]] || return 0
  rm -rf "${drivers:?}/$1"
  mkdir -p "$drivers/$1"
  (cd "$drivers/$1" && "fetch_$1" && touch complete)
}

unpack() { for package in "$@"; do dpkg -x "$package" . && rm "$package"; done; }

# Mesa 26 and all that it needs, from a later Debian.
fetch_mesa() {
  mkdir -p apt/{lists/partial,cache/archives/partial,none}
  touch apt/status
  printf 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian %s main\n' \
    trixie trixie-backports >apt/sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o "Dir::Etc::SourceParts=$PWD/apt/none"
    -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::State::Status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt/cache")
  quietly "${apt[@]}" update &&
    quietly "${apt[@]}" install -y --download-only --no-install-recommends -t trixie-backports mesa-opencl-icd mesa-drm-shim &&
    unpack apt/cache/archives/*.deb
}

# Intel's compiler for its GPUs, and the libraries that clang needs for AMD's.
fetch_compilers() {
  quietly apt-get -qq update &&
    quietly apt-get -qq download intel-opencl-icd libigc1 libigdfcl1 libigdgmm12 libopencl-clang14 libllvmspirvlib14 rocm-device-libs &&
    unpack ./*.deb
}

fetch_intel_cpu() { quietly micromamba create -y -p "$PWD/root" -c conda-forge intel-opencl-rt; }

# on_intel_cpu COMMAND...
on_intel_cpu() {
  OCL_ICD_VENDORS=$drivers/intel_cpu/root/etc/OpenCL/vendors LD_LIBRARY_PATH=$drivers/intel_cpu/root/lib "$@"
}

# on_mesa DRIVER PROGRAM...: llvmpipe runs kernels, and freedreno and radeonsi get a stub for their GPU. rusticl looks
# for its files in /usr/lib, so the program sees Mesa's there too, in a mount namespace of its own.
on_mesa() {
  local libraries=$drivers/mesa/usr/lib/x86_64-linux-gnu stub=() as_root=()
  [[ $1 == llvmpipe ]] || stub=(--preload "$libraries/lib${1/radeonsi/amdgpu}_noop_drm_shim.so")
  ((EUID == 0)) || as_root=(--map-root-user)
  RUSTICL_ENABLE=$1 OCL_ICD_VENDORS=$drivers/mesa/etc/OpenCL/vendors unshare --mount "${as_root[@]}" \
    sh -c 'mount -t overlay overlay -o "lowerdir=$0:/usr/lib" /usr/lib && exec "$@"' "$drivers/mesa/usr/lib" \
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "${stub[@]}" "${@:2}"
}

# on_small_device COMMAND...: Oclgrind with 4 KB of local memory and work-groups of 16.
on_small_device() {
  NNRT_OPENCL_LIBRARY=liboclgrind-rt.so oclgrind --local-mem-size 4096 --max-wgsize 16 --build-options -Drestrict= "$@"
}
