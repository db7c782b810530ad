# shellcheck shell=bash
# The Helm that the image carries, pinned by checksum. Source it after tools.sh, whose HELM_VERSION the pins are for.
#
# For amd64 it is conda-forge's build, which the tests run too, if micromamba or a mirror can provide that. Otherwise it
# is from Helm's own release.
# PENNANT_CONDA_URL and PENNANT_HELM_URL name mirrors of the two.

HELM_CONDA_BUILD=h519d9b9_0
HELM_SHA256_CONDA=3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b
HELM_SHA256_AMD64=97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096
HELM_SHA256_ARM64=1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670

# download_package URL FOLDER. Where there is micromamba, its own settings for mirrors and proxies apply.
download_package() {
  if [[ $1 == *.conda && -z ${PENNANT_CONDA_URL:-} ]] && have micromamba; then
    CONDA_PKGS_DIRS=$2/packages micromamba create --yes --quiet --prefix "$2/unused" --download-only --no-deps \
      --override-channels --channel conda-forge --platform linux-64 "kubernetes-helm=$HELM_VERSION=$HELM_CONDA_BUILD" >&2 &&
      find "$2/packages" -name "${1##*/}" -exec mv {} "$2/" \;
  else
    have curl && curl --fail --location --retry 3 --silent --show-error --output "$2/${1##*/}" "$1"
  fi
}

# pinned URL SHA256 prints where that file is, which is downloaded once. It runs in a subshell, for the sake of its trap.
pinned() (
  name=${1##*/} folder=$TOOLS/downloads
  if [[ ! -f $folder/$name || $(sha256 "$folder/$name") != "$2" ]]; then
    say "downloading $name"
    mkdir -p "$folder"
    partial=$(mktemp -d "$folder/partial.XXXXXX") || exit
    trap 'rm -rf "$partial"' EXIT
    download_package "$1" "$partial" || die "cannot download $1; name a mirror as hack/image --help says, or pass --helm FILE"
    [[ $(sha256 "$partial/$name") == "$2" ]] || die "$1 does not match its checksum in hack/lib/helm.sh"
    mv "$partial/$name" "$folder/"
  fi
  echo "$folder/$name"
)

# unpack_helm ARCHITECTURE FOLDER puts helm there, with its LICENSE, and perhaps those of its dependencies.
unpack_helm() {
  local url package checksum=$HELM_SHA256_ARM64
  if [[ $1 == arm64 ]] || { [[ -z ${PENNANT_CONDA_URL:-} ]] && ! have micromamba; }; then
    [[ $1 == arm64 ]] || checksum=$HELM_SHA256_AMD64
    url=${PENNANT_HELM_URL:-https://get.helm.sh}/helm-v$HELM_VERSION-linux-$1.tar.gz
    package=$(pinned "$url" "$checksum") || exit
    tar -xzf "$package" -C "$2" --strip-components=1 "linux-$1/helm" "linux-$1/LICENSE"
    return
  fi
  if ! have unzip || ! have zstd; then die "unzip and zstd are needed to unpack Helm; install them, or pass --helm FILE"; fi
  url=${PENNANT_CONDA_URL:-conda-forge}/linux-64
  package=$(pinned "$url/kubernetes-helm-$HELM_VERSION-$HELM_CONDA_BUILD.conda" "$HELM_SHA256_CONDA") || exit
  unzip -p "$package" 'pkg-*.tar.zst' | zstd --decompress --quiet | tar -x -C "$2"
  mv "$2/bin/helm" "$2/info/licenses/src/k8s.io/helm/LICENSE" "$2/"
  mv "$2/info/licenses/license-files" "$2/dependencies"
}

# Downloads this machine's package beforehand, for a test that builds the image where there is no network.
want_pinned_helm() (
  unpacked=$(mktemp -d)
  trap 'rm -rf "$unpacked"' EXIT
  machine=$(platform)
  unpack_helm "${machine#*-}" "$unpacked"
)
