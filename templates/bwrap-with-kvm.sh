#!/bin/sh
# Starts bubblewrap as the sandbox asks, and adds KVM to the new /dev that it asks for.
last='' is_done=''
for word do
  shift
  set -- "$@" "$word"
  if [ -z "$is_done" ] && [ "$last $word" = "--dev /dev" ]; then
    set -- "$@" --dev-bind /dev/kvm /dev/kvm
    is_done=yes
  fi
  last=$word
done
exec bwrap "$@"
