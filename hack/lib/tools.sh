# shellcheck shell=bash
# Finds or installs the programs that the scripts in hack/ run. Source it, then: need_tools kubectl etcd …
#
# A program is taken from KUBEBUILDER_ASSETS, TOOLS or PATH. A missing one is installed under TOOLS, from conda-forge if
# micromamba, mamba or conda is there, and else from its project's own releases, which these variables can mirror:
#   PENNANT_KUBERNETES_URL  PENNANT_ETCD_URL  PENNANT_HELM_URL  PENNANT_COREDNS_URL

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/pennant/tools
export ROOT PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$TOOLS/bin:$PATH

KUBERNETES_VERSION=1.34.3
ETCD_VERSION=3.6.5
COREDNS_VERSION=1.12.1
# The checksums in helm.sh go with it.
HELM_VERSION=4.2.0

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Such as linux-amd64.
platform() { uname -sm | tr '[:upper:] ' '[:lower:]-' | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

need_tools() {
  local missing=() tool
  for tool in "$@"; do have "$tool" || missing+=("$tool"); done
  ((${#missing[@]})) || return 0
  # The machine's own kubectl may be too far from the version of the API server that is being installed.
  if [[ " ${missing[*]} " == *" kube-apiserver "* && " $* " == *" kubectl "* ]] && have kubectl; then
    missing+=(kubectl)
  fi
  say "installing ${missing[*]} into $TOOLS"
  if ! conda_install "${missing[@]}"; then
    for tool in "${missing[@]}"; do download "$tool"; done
  fi
  hash -r
  for tool in "${missing[@]}"; do have "$tool" || die "could not install $tool; put it on PATH and try again"; done
}

need_test_tools() {
  need_tools etcd kube-apiserver kube-controller-manager kubectl helm coredns
  want_lua
  want_promtool
  want_registry
  # Only root with containerd can use these, and the tests that need them say so if they are missing.
  if [[ $(id -u) == 0 ]] && have containerd; then
    (need_tools kubelet kube-proxy kube-scheduler cnitool) || true
  fi
}

# These install what only a few tests need. Without it those tests are skipped, so a failure is no error.
want_lua() {
  if have lua5.1 || have luajit || have lua; then return 0; fi
  say "installing Lua into $TOOLS"
  unpack_from_debian lua5.1 lua5.1 || conda_install lua || say "could not install Lua"
}

# Up to Debian 12 it is part of the package prometheus. That of conda-forge lacks it.
want_promtool() {
  if have promtool; then return 0; fi
  say "installing promtool into $TOOLS"
  unpack_from_debian promtool promtool || unpack_from_debian prometheus promtool || say "could not install promtool"
}

# The OCI registry that charts are fetched from in the tests.
want_registry() {
  if have docker-registry; then return 0; fi
  say "installing docker-registry into $TOOLS"
  unpack_from_debian docker-registry docker-registry || say "could not install docker-registry"
}

# unpack_from_debian PACKAGE PROGRAM. Unlike installing, this needs no root and starts no server. It runs in a subshell,
# for the sake of its trap.
unpack_from_debian() (
  have apt-get || exit
  # A new container has no lists of packages yet.
  if [[ $(id -u) == 0 ]] && ! compgen -G '/var/lib/apt/lists/*Packages*' >/dev/null; then apt-get update -qq; fi
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  cd "$stage" || exit
  apt-get download -qq "$1" 2>/dev/null && dpkg-deb --extract ./*.deb . && install -D "usr/bin/$2" "$TOOLS/bin/$2"
)

conda_package() {
  case "$1" in
    kubectl) echo "kubernetes-client=${KUBERNETES_VERSION%.*}" ;;
    kubelet | kube-proxy) echo "kubernetes-node=${KUBERNETES_VERSION%.*}" ;;
    kube-*) echo "kubernetes-server=${KUBERNETES_VERSION%.*}" ;;
    helm) echo "kubernetes-helm>=${HELM_VERSION%.*}" ;;
    cnitool) echo cni-plugins ;;
    # The version that Argo CD has.
    lua) echo lua=5.1 ;;
    *) echo "$1" ;;
  esac
}

conda_install() {
  local conda packages=() tool verb=create
  for tool in "$@"; do packages+=("$(conda_package "$tool")"); done
  for conda in micromamba mamba conda; do
    have "$conda" || continue
    # `create` would refuse or empty a folder that is there, as it is after a download.
    if [[ -d $TOOLS ]]; then
      verb=install
      mkdir -p "$TOOLS/conda-meta"
      touch "$TOOLS/conda-meta/history"
    fi
    "$conda" "$verb" --yes --quiet --prefix "$TOOLS" --override-channels --channel conda-forge "${packages[@]}" >&2 &&
      return 0
    say "$conda failed"
  done
  return 1
}

sha256() { if have sha256sum; then sha256sum "$1"; else shasum -a 256 "$1"; fi | cut -d' ' -f1; }

# fetch URL CHECKSUM_URL FILE. The checksum file holds one sum, or a line for each file name.
fetch() {
  local sums wanted
  have curl || die "curl is needed to download $1"
  curl --fail --location --retry 3 --progress-bar --output "$3" "$1" || die "cannot download $1"
  sums=$(curl --fail --location --retry 3 --silent --show-error "$2") || die "cannot download $2"
  wanted=$(awk -v name="${1##*/}" 'NF == 1 || $2 == name || $2 == "*" name { print $1; exit }' <<<"$sums")
  [[ $(sha256 "$3") == "$wanted" ]] || die "$1 does not match its checksum in $2"
}

# Runs in a subshell, so that its trap removes a half-finished download.
download() (
  IFS=- read -r os arch <<<"$(platform)"
  [[ $os == linux || $1 == kubectl || $1 == helm ]] ||
    die "no $1 can be downloaded for $os; set KUBEBUILDER_ASSETS to a folder that has it"
  mkdir -p "$TOOLS/bin"
  stage=$(mktemp -d "$TOOLS/download.XXXXXX")
  trap 'rm -rf "$stage"' EXIT
  say "downloading $1"
  case "$1" in
    kube*)
      url=${PENNANT_KUBERNETES_URL:-https://dl.k8s.io/release}/v$KUBERNETES_VERSION/bin/$os/$arch/$1
      fetch "$url" "$url.sha256" "$stage/$1"
      ;;
    etcd)
      url=${PENNANT_ETCD_URL:-https://github.com/etcd-io/etcd/releases/download}/v$ETCD_VERSION
      fetch "$url/etcd-v$ETCD_VERSION-$os-$arch.tar.gz" "$url/SHA256SUMS" "$stage/archive"
      tar -xzf "$stage/archive" -C "$stage" --strip-components=1 "etcd-v$ETCD_VERSION-$os-$arch/etcd"
      ;;
    helm)
      url=${PENNANT_HELM_URL:-https://get.helm.sh}/helm-v$HELM_VERSION-$os-$arch.tar.gz
      fetch "$url" "$url.sha256sum" "$stage/archive"
      tar -xzf "$stage/archive" -C "$stage" --strip-components=1 "$os-$arch/helm"
      ;;
    coredns)
      url=${PENNANT_COREDNS_URL:-https://github.com/coredns/coredns/releases/download}/v$COREDNS_VERSION
      url=$url/coredns_${COREDNS_VERSION}_${os}_$arch.tgz
      fetch "$url" "$url.sha256" "$stage/archive"
      tar -xzf "$stage/archive" -C "$stage" coredns
      ;;
    *) die "$1 is not installed; put it on PATH, or install micromamba" ;;
  esac
  chmod +x "$stage/$1"
  mv "$stage/$1" "$TOOLS/bin/"
)
