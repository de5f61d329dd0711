#!/bin/sh
# Prints envoy.yaml with $1 clusters in all. Their list is the last thing in that file.
set -eu
cat envoy.yaml
for number in $(seq 2 "$1"); do
    echo "    - {name: unused_$number, type: STATIC}"
done
