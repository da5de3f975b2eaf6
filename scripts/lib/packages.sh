# shellcheck shell=bash
# Finds out what this machine lacks, and installs it.

# Where Debian puts pgbouncer.
export PATH=$PATH:/usr/sbin:/sbin

# Print the folder of PostgreSQL's Perl test modules.  Some builds leave them
# out; Debian's work with those too.
tap_modules() {
	local lib
	for lib in "$("$PG_CONFIG" --pkglibdir)" /usr/lib/postgresql/*/lib; do
		if [[ -f $lib/pgxs/src/test/perl/PostgreSQL/Test/Cluster.pm ]]; then
			echo "$lib/pgxs/src/test/perl"
			return
		fi
	done
	return 1
}

# require NAME...: each is a group in packages.txt, or else a Debian package.
require() {
	local name group package probe is_group missing=()

	for name; do
		is_group=
		while read -r group package probe; do
			[[ $group == "$name" ]] || continue
			is_group=1
			(eval "$probe") &>/dev/null </dev/null || missing+=("$package")
		done <"$ROOT/scripts/packages.txt"
		if [[ ! $is_group ]] && ! is_installed "$name"; then
			missing+=("$name")
		fi
	done
	((${#missing[@]})) || return 0

	say "missing: ${missing[*]}"
	command -v apt-get >/dev/null ||
		die "install your system's equivalents of these Debian packages"
	if ((EUID == 0)); then
		"$ROOT/scripts/apt-install" "${missing[@]}"
	elif command -v sudo >/dev/null; then
		sudo env PG_CONFIG="$PG_CONFIG" "$ROOT/scripts/apt-install" "${missing[@]}"
	else
		false
	fi || die "could not install them; as root, run: $ROOT/scripts/apt-install ${missing[*]}"
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Put node-postgres on NODE_PATH.  Debian's package is unpacked, not installed,
# because apt refuses it beside a Node.js from anywhere else.
require_node_pg() {
	local kept=$CACHE/node deb

	export NODE_PATH=$WORK/node${NODE_PATH:+:$NODE_PATH}
	! (cd / && node -e 'require("pg")') &>/dev/null || return 0
	if [[ -d $kept ]]; then
		cp -R "$kept" "$WORK/node"
		return
	fi

	say "missing: node-pg"
	mkdir "$WORK/debs"
	(cd "$WORK/debs" && apt-get download -qq node-{pg,split2,xtend} 2>/dev/null) ||
		die "run \"apt-get update\", or install the npm package pg and set NODE_PATH"
	for deb in "$WORK"/debs/*.deb; do
		dpkg-deb --extract "$deb" "$WORK/debs"
	done
	mv "$WORK/debs/usr/share/nodejs" "$WORK/node"
	{ mkdir -p "${kept%/*}" && cp -RT "$WORK/node" "$kept"; } 2>/dev/null || true
}

# Put Prettier, ESLint and TypeScript on PATH.  They come from the npm registry:
# Debian has no Prettier, and apt refuses the others beside a Node.js from
# anywhere else.
require_node_linters() {
	local packages=(prettier@3.10.3 eslint@9.39.5 @eslint/js@9.39.5 globals@17.16.0
		typescript@5.9.3 @types/node@20.19.43 @types/pg@8.23.1) prefix

	prefix=$CACHE/npm-$(cksum <<<"${packages[*]}" | cut -d ' ' -f 1)
	require npm
	if [[ ! -e $prefix/complete ]]; then
		say "missing: ${packages[*]}"
		npm install --loglevel=error --ignore-scripts --no-audit --no-fund \
			--prefix "$prefix" "${packages[@]}" >&2
		touch "$prefix/complete"
	fi
	export PATH=$prefix/node_modules/.bin:$PATH NODE_PATH=$prefix/node_modules
}

# Put a Node.js on PATH that the benchmarks' peers run on.  If the system's is too
# old, it comes from conda-forge.
require_recent_node() {
	local prefix=$CACHE/node-24

	[[ ! $(node --version 2>/dev/null) =~ ^v([0-9]+) ]] || ((BASH_REMATCH[1] < 24)) || return 0
	if [[ ! -x $prefix/bin/node ]]; then
		command -v micromamba >/dev/null || die "install Node.js 24 or later, or micromamba"
		say "missing: Node.js 24"
		micromamba create --yes --quiet --prefix "$prefix" \
			--override-channels --channel conda-forge nodejs=24 >&2
	fi
	export PATH=$prefix/bin:$PATH
}
