# shellcheck shell=bash
# Builds version 1.0 from git history, for the tests that upgrade from it.

RELEASE_COMMIT=b251d1501ebc58dcdbb7e1b0fd6349ebea9fb916

# A source archive has none, and neither has a shallow clone.
has_history() {
	git -C "$ROOT" cat-file -e "$RELEASE_COMMIT^{commit}" 2>/dev/null
}

# install_release VARIABLE: make a private installation that has 1.0, and export
# the folder of its programs under that name.
install_release() {
	local tree=$WORK/release

	if [[ ! -d $tree ]]; then
		mkdir "$tree"
		git -C "$ROOT" archive "$RELEASE_COMMIT" | tar -C "$tree" -x --no-same-owner
	fi
	install_privately "$tree" "$PG_CONFIG" "$WORK/${1,,}"
	export "$1=$BINDIR"
}
