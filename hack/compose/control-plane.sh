#!/bin/sh
# This script runs the sandbox for as long as its container lives.
# The container's health check looks for /tmp/up.
set -eu

rm -f /tmp/up
trap 'ebbtide sandbox down --dir /sandbox; exit' INT TERM
ebbtide sandbox up --dir /sandbox
touch /tmp/up

# A shell runs a trap during `wait`, but not during a command in the foreground.
sleep infinity &
wait
