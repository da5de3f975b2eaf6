# shellcheck shell=bash
# Source this from bash.  It sets ROOT, the top of the source tree, and CACHE,
# where downloads are kept between runs.  It brings in the functions of
# packages.sh, workspace.sh and server.sh.

set -euo pipefail
shopt -s nullglob

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/asyncpool
export PG_CONFIG=${PG_CONFIG:-pg_config}

# The makes that we start are not part of the one that started us.
unset MAKEFLAGS MAKELEVEL MFLAGS

say() {
	echo "== $*" >&2
}

die() {
	echo "error: $*" >&2
	exit 1
}

source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/workspace.sh"
source "$ROOT/scripts/lib/server.sh"
