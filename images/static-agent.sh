#!/usr/bin/env bash
# Cargo's wrapper for rustc. It links the agent statically, because that runs in users' images.
#
# `cargo rustc` could too, but only for one package, whose dependencies would get other features and be compiled again.
case "${CARGO_BIN_NAME:-} $*" in
  *" --test "*) exec "$@" ;;
  "cultivar-agent "*) exec "$@" -C target-feature=+crt-static ;;
  *) exec "$@" ;;
esac
