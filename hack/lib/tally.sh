# shellcheck shell=bash
# Counts the results of a run of `cargo test`.

# tally OUTPUT SKIPS. Prints the skips and the closing line, given a file with cargo's output and one with the testbed's
# SKIPPED lines. To cargo a test that skipped has passed.
tally() {
  local passed=0 failed=0 skipped=0 line name
  local result='^test result: [A-Za-z]+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored'
  while read -r line; do
    [[ $line =~ $result ]] || continue
    passed=$((passed + BASH_REMATCH[1]))
    failed=$((failed + BASH_REMATCH[2]))
    skipped=$((skipped + BASH_REMATCH[3]))
  done < <(grep -a '^test result: ' "$1")
  # A test program that crashed has printed no result.
  failed=$((failed + $(grep -ac "^  process didn't exit successfully: .*(signal: " "$1" || true)))

  sort -u "$2"
  while read -r name; do
    # One that failed after it had skipped a part is in cargo's list of failures, and counts there.
    if grep -qaxF "    ${name%:}" "$1"; then continue; fi
    passed=$((passed - 1))
    skipped=$((skipped + 1))
  done < <(cut -d ' ' -f 2 "$2" | sort -u)
  echo "$passed passed, $failed failed, $skipped skipped"
}
