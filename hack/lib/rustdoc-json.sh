#!/usr/bin/env bash
# rustdoc, writing JSON on the stable toolchain. Given to cargo itself, this variable would rebuild every dependency.
RUSTC_BOOTSTRAP=1 exec rustdoc -Z unstable-options --output-format json "$@"
