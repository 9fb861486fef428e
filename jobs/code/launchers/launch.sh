#!/bin/sh
# Stands first on PATH as node, cargo and go, and adds the options that make them list every test.
name=${0##*/} here=${0%/*} rest=
own=${here%/*}
IFS=:
set -f
for folder in $PATH; do
  [ "$folder" = "$here" ] || rest=${rest:+$rest:}$folder
done
unset IFS
real=$(PATH=$rest; command -v "$name") || { echo "sh: 1: $name: not found" >&2; exit 127; }

# What a test starts is no part of the report, so a runner gets PATH without this script.
case $name in
node)
  # A script in package.json may have set NODE_OPTIONS anew.
  case $NODE_OPTIONS in
  *preload.cjs*) ;;
  *) NODE_OPTIONS="$NODE_OPTIONS --require \"$own/preload.cjs\"" ;;
  esac
  case " $* " in *" --test "*)
    to=--test-reporter-destination PATH=$rest
    NODE_OPTIONS="$NODE_OPTIONS --test-reporter=\"$own/reporter.cjs\" $to=\"$own/reports/$$.node\""
    case "$* ${NODE_OPTIONS% --test-reporter=*}" in
    *$to*) ;;
    *--test-reporter*) NODE_OPTIONS="$NODE_OPTIONS $to=stdout" ;;
    *) NODE_OPTIONS="$NODE_OPTIONS --test-reporter=spec $to=stdout" ;;
    esac
    : >"$own/reports/$$.node"
    ;;
  esac
  export NODE_OPTIONS
  ;;
cargo)
  case $1 in +*) export RUSTUP_TOOLCHAIN="${1#+}" && shift ;; esac
  case $1 in test | t)
    shift
    case " $* " in *" --no-fail-fast "*) ;; *) set -- --no-fail-fast "$@" ;; esac
    set -- test "$@"
    PATH=$rest
    : >"$own/reports/$$.cargo"
    ;;
  esac
  ;;
go)
  # The command may have set GOFLAGS anew. Its own flags come later, and so they win.
  if [ "$1" = test ]; then
    export GOFLAGS="-v -count=1 $GOFLAGS"
    PATH=$rest
    : >"$own/reports/$$.go"
  fi
  ;;
esac
exec "$real" "$@"
