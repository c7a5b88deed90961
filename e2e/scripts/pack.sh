#!/usr/bin/env bash
# For the tests that make images of their own.
exec "$(dirname "$0")/../../images/pack/layout.sh" "$@"
