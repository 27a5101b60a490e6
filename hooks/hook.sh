#!/bin/sh
# Starts checkrein for the hooks of coding agents and of git. `checkrein sync` writes this file.
# An agent's hook starts checkrein-hook itself if that is on PATH. Otherwise it has git run this script, which works in
# any shell. The odd marks in its line make PowerShell pass over the first half.
# Usage: hook.sh guard|start|event CLIENT [FIELD OF ITS ANSWER], or hook.sh checkrein ARGUMENTS
# Every line ends in a comment, so that a checkout with Windows line ends runs it too.
duty=$1 client=${2-} field=${3-} shared=$(git rev-parse --git-common-dir 2>/dev/null) #
if [ "$duty" = checkrein ]; then program=checkrein; shift; else program=checkrein-hook; set -- "$client"; unset GIT_DIR; fi #
command -v $program >/dev/null && exec $program "$@" #
for root in "./${GIT_PREFIX-}" . "${shared:-.git}/.."; do # A linked work tree borrows the main one's dev dependencies.
  for bin in "$root"/node_modules/checkrein-*/bin "$root"/.venv/bin "$root"/venv/bin "$root"/node_modules/.bin; do #
    [ ! -x "$bin/$program" ] || exec "$bin/$program" "$@" #
  done #
done #
how='Install the dev dependencies if it is one of them, or ask a maintainer how to install it.' absent='notice' # These follow [project] in the policy.
[ ! -d "${shared:-.git}/checkrein" ] || absent=refuse # A clone that was set up fails closed. A guest's does not.
case $duty-$absent in #
  guard-refuse) printf '%s\n' "checkrein is not installed, so this project refuses every tool call. $how" >&2; exit 2 ;; #
  guard-notice) [ -z "$field" ] || printf '{"%s":"allow"}\n' "$field" ;; #
  start-refuse) printf '{"%s":"checkrein is not installed, so this project refuses every tool call. %s"}\n' "${field:-systemMessage}" "$how" ;; #
  start-notice) printf '{"%s":"checkrein is not installed, so the rules of this project are not enforced until CI. %s"}\n' "${field:-systemMessage}" "$how" ;; #
  checkrein-*) [ "$1" != check ] || printf '%s\n' "checkrein is not installed, so this commit is not checked. $how" >&2 ;; #
esac #
