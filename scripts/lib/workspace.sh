# shellcheck shell=bash
# A private folder, WORK, that is removed on exit.  It holds copies of the
# source tree and of PostgreSQL, so neither original need be writable and
# several runs can share a checkout.

as_server_user() {
	"$ROOT/scripts/as-server-user" "$@"
}

# Create WORK, with a copy of the source tree in TREE.
open_workspace() {
	local parent=${TMPDIR:-/tmp}

	as_server_user test -x "$parent" || parent=/tmp
	WORK=$(mktemp -d "$parent/asyncpool.XXXXXX")
	TREE=$WORK/tree
	export WORK
	trap close_workspace EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 143' TERM
	copy_tree "$TREE"
}

close_workspace() {
	trap '' HUP INT TERM
	stop_servers "$WORK"
	rm -rf "$WORK"
}

# copy_tree FOLDER: the sources, without what earlier builds left among them.
copy_tree() {
	mkdir "$1"
	# Status 1 only says that somebody saved a file meanwhile.
	{
		tar -C "$ROOT" -c --exclude={.git,node_modules,'*.o','*.so','*.bin'} \
			--exclude=./{test-output,tmp_check,results,output_iso,'regression.*'} . ||
			(($? == 1))
	} | tar -C "$1" -x --no-same-owner
}

# build FOLDER [ARGUMENT...]: run make, quietly, in a copy of the source tree.
build() {
	make -s -j"$(getconf _NPROCESSORS_ONLN)" -C "$@" >&2
}

# install_privately FOLDER PG_CONFIG [PREFIX]: copy that PostgreSQL into WORK, add
# the extension as built in FOLDER, and set BINDIR to the copy's programs.
install_privately() {
	local tree=$1 pg_config=$2 prefix=${3:-$1.install} dir program

	say "building for $("$pg_config" --version)${CHECK:+, CHECK=$CHECK}"
	for dir in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
		mkdir -p "$prefix$dir"
		cp -R "$dir/." "$prefix$dir"
	done
	dir=$("$pg_config" --bindir)
	BINDIR=$prefix$dir
	mkdir -p "$BINDIR"
	for program in "$dir"/{postgres,psql,pgbench,pg_*,{create,drop}user} \
		"$dir"/{init,create,drop,cluster,reindex,vacuum}db; do
		[[ ! -e $program ]] || cp "$program" "$BINDIR"
	done
	[[ $("$BINDIR/pg_config" --sharedir) == "$prefix"/* ]] || relocate "${dir%/bin}" "$prefix"

	build "$tree" install PG_CONFIG="$pg_config" DESTDIR="$prefix"
	[[ ${CHECK:-} != sanitize ]] || preload_sanitizer "$BINDIR/postgres"
}

# relocate OLD_PREFIX NEW_ROOT: conda's programs do not look for their files
# next to themselves.  Their built-in paths are padded to be rewritten instead.
relocate() {
	OLD=$1 NEW=$2 perl -0777 -pi -e '
		my $room = length $ENV{NEW};
		s{(\Q$ENV{OLD}\E/(?:bin|lib|share)[^\0]*)\0{$room}(?=\0)}{$ENV{NEW}$1}g' "$BINDIR"/*
}

# ASan's runtime must be loaded first, and the server was not linked with it.
# The empty library starts ASan before other libraries' constructors run: if one
# of those does, from inside newlocale(), the next setlocale() deadlocks.
preload_sanitizer() {
	cc -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$1.init.so" -xc - <<<'int unused;'
	mv "$1" "$1.real"
	cat >"$1" <<-END
		#!/bin/sh
		export LD_PRELOAD=$(cc -print-file-name=libasan.so):$1.init.so\${LD_PRELOAD:+:\$LD_PRELOAD}
		export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:handle_segv=0:abort_on_error=1
		export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
		exec "$1.real" "\$@"
	END
	chmod 755 "$1"
}

# Give WORK to the servers' user, once everything is built.
hand_over_workspace() {
	mkdir -p "$WORK/tmp"
	export TMPDIR=$WORK/tmp
	((EUID != 0)) || chown -R nobody: "$WORK"
}
