# shellcheck shell=bash
# The last release, which tests/released-commit names. Source it after tools.sh.

RELEASED_COMMIT=$(<"$ROOT/tests/released-commit")
# Holds `pennant` and `config/`. The testbed looks for them here.
RELEASED=$TOOLS/released/$RELEASED_COMMIT

# A shallow clone or a source archive does not have it.
have_released_commit() { git -C "$ROOT" cat-file -e "$RELEASED_COMMIT^{commit}" 2>/dev/null; }

# unpack_release FOLDER. Puts the release's source there, with a copy of the dependencies that this checkout has compiled.
#
# The two must not share a target folder: cargo would take this checkout's crates for the release's, since they have
# the same names and versions. Without their fingerprints it builds them anew, and checks the others as usual.
unpack_release() {
  local built copy=$1/target/debug
  git -C "$ROOT" archive "$RELEASED_COMMIT" | tar -x -C "$1"
  built=$(cd "$ROOT" && realpath -m "${CARGO_TARGET_DIR:-target}/debug")
  [[ -d $built/deps ]] || return 0
  mkdir -p "$copy/deps"
  cp -a "$built/.fingerprint" "$built/build" "$copy/"
  rm -rf "$copy"/.fingerprint/pennant-*
  find "$built/deps" -maxdepth 1 -name 'lib*' ! -name 'libpennant*' -exec cp -a -t "$copy/deps" {} +
}

# Fills RELEASED, unless that is done. Runs in a subshell, so that its trap removes a half-finished build.
need_release() (
  [[ ! -d $RELEASED ]] || exit 0
  if ! have_released_commit; then
    say "this clone lacks the released commit, so the upgrade test cannot run; try: git fetch --unshallow"
    exit 0
  fi
  say "building release ${RELEASED_COMMIT:0:7} into $RELEASED"
  mkdir -p "${RELEASED%/*}"
  stage=$(mktemp -d "$RELEASED.XXXXXX")
  trap 'rm -rf "$stage"' EXIT
  unpack_release "$stage"
  cd "$stage" || exit
  # With an example, cargo gives the dependencies the features that they have in tests, so the copies fit.
  CARGO_INCREMENTAL=0 cargo build --workspace --locked --target-dir target --bin pennant --example crds
  mkdir finished
  mv target/debug/pennant config finished/
  # Another checkout may have been faster.
  mv -T finished "$RELEASED" || [[ -d $RELEASED ]]
)
