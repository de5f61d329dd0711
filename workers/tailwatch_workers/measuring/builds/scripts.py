"""The shell scripts around a spec's build.

Each takes the build's folder, a folder of archives to unpack in order, and the spec's commands.
"""

BUILT = "built"
OUTPUTS = "outputs.tar.gz"

_FUNCTIONS = """
folder=$1 incoming=$2 commands=$3 caches=$4
trap 'purge_caches; rm -rf "$incoming"' EXIT
trap 'exit 143' TERM

holding_secrets() {
  [ ! -e "$incoming/secrets/.patterns" ] || grep -lF -f "$incoming/secrets/.patterns" "$@" || true
}
purge_caches() {
  [ -z "$caches" ] || holding_secrets -rZ "$caches" | xargs -0r rm -fv --
}
refuse_secrets() {
  found=$(holding_secrets "$@")
  [ -n "$found" ] || return 0
  printf 'These hold a secret, so cannot be kept:\\n%s\\n' "$found"; exit 1
}
# With caches, files get the present time: an older commit's would pass for already compiled.
build_in() {
  if [ -e "$1" ]; then chmod -R u+w "$1"; rm -rf "$1"; fi
  mkdir "$1"
  for archive in "$incoming"/*.tar; do
    tar -xf "$archive" -C "$1" --no-same-owner ${caches:+--touch}; rm "$archive"
  done
  (cd "$1" && exec /bin/sh -ec "$commands" 9>&-)
}
mkdir -p "$folder"
"""

# It builds in its final place, since outputs such as virtual environments hold their own path.
IN_PLACE = f"""{_FUNCTIONS}
cd "$folder"; exec 9>lock; flock 9
[ ! -e {BUILT} ] || exit 0
build_in tree
refuse_secrets -r tree
touch {BUILT}
"""

# This also takes the shared build folder and the list of outputs. Every commit is built at the same
# path there, because compilers key their caches by path.
FOR_OUTPUTS = f"""{_FUNCTIONS}
mkdir -p "$5"; cd "$5"; exec 9>lock; flock 9
[ ! -e "$folder/{OUTPUTS}" ] || exit 0
build_in tree
cd tree; set -- $6
for output; do
  [ -e "$output" ] || {{ echo "The build did not make its output $output"; exit 1; }}
done
refuse_secrets -R -- "$@"
tar -I 'gzip -1' -chf "$folder/partial" -- "$@"
mv "$folder/partial" "$folder/{OUTPUTS}"
"""
