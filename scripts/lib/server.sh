# shellcheck shell=bash
# Throwaway servers.  They run from the private installation, and listen only
# on a socket in the private folder.

# Put BINDIR's programs first, and forget the way to any other server.
use_private_installation() {
	local name

	for name in "${!PG@}"; do
		[[ $name == PG_* || $name == PGCTLTIMEOUT ]] || unset "$name"
	done
	export PATH=$BINDIR:$PATH
}

# start_server [NAME=VALUE...]: start a new server with stock settings but for
# these, and point PGHOST, PGPORT, PGUSER, PGDATA and SERVER_LOG at it.
start_server() {
	local setting value

	PGHOST=$(as_server_user mktemp -d "$WORK/server.XXX")
	export PGHOST PGPORT=$((20000 + RANDOM % 10000)) PGUSER=postgres
	export PGDATABASE=postgres PGDATA=$PGHOST/data SERVER_LOG=$PGHOST/server.log

	LC_ALL=C as_server_user initdb --no-sync --auth=trust --username="$PGUSER" \
		--encoding=UTF8 --no-locale >/dev/null
	for setting in listen_addresses= "unix_socket_directories=$PGHOST" "port=$PGPORT" "$@"; do
		value=${setting#*=}
		echo "${setting%%=*} = '${value//\'/\'\'}'"
	done >>"$PGDATA/postgresql.conf"

	if ! as_server_user pg_ctl start --silent --log="$SERVER_LOG"; then
		cat "$SERVER_LOG" >&2
		die "the server did not start"
	fi
}

# stop_servers FOLDER: stop every server whose data lies under it.
stop_servers() {
	local pidfile

	while read -r pidfile; do
		as_server_user pg_ctl stop --mode=immediate -D "${pidfile%/*}" &>/dev/null || true
	done < <(find "$1" -name postmaster.pid 2>/dev/null)
}
