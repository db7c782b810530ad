# shellcheck shell=bash
# Runs jobs side by side, and prints each one's output in one piece when it ends. Source it after tools.sh.
#
# A lane takes one job after the other from a list. Lanes that are given the same list share it out.

# lane FOLDER RUN JOB…. Calls `RUN JOB` for each job that no other lane has taken. FOLDER keeps the output, and a file
# `failed` with the jobs that failed.
lane() {
  local folder=$1 run=$2 job started status
  shift 2
  for job in "$@"; do
    mkdir "$folder/$job.job" 2>/dev/null || continue
    say "$job: started"
    started=$SECONDS
    # In a condition, the job would not stop at its first error.
    set +e
    (
      set -e
      "$run" "$job"
    ) </dev/null >"$folder/$job.job/running" 2>&1
    status=$?
    set -e
    mv "$folder/$job.job/running" "$folder/$job.job/output"
    ((status == 0)) || echo "$job" >>"$folder/failed"
    {
      flock 9
      say "$job: $( ((status == 0)) && echo ok || echo "FAILED with status $status") after $((SECONDS - started)) s" 2>&1
      cat "$folder/$job.job/output"
    } 9>"$folder/printing"
  done
}

# wait_for_job FOLDER JOB
wait_for_job() { until [[ -e $1/$2.job/output ]]; do sleep 1; done; }

# stop_lanes FOLDER. Ends this shell's lanes with all that they started, and shows how far their jobs had come.
stop_lanes() {
  local pid file
  for pid in $(jobs -p); do end_tree "$pid"; done
  for file in "$1"/*.job/running; do
    [[ -e $file ]] || continue
    say "$(basename "${file%/*}" .job): unfinished" 2>&1
    cat "$file"
  done
}

# A testbed has process groups of its own, and must be left to clear them away.
end_tree() {
  local child children
  children=$(pgrep --parent "$1" --pgroup 0 || true)
  kill "$1" 2>/dev/null || true
  for child in $children; do end_tree "$child"; done
}
