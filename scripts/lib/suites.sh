# shellcheck shell=bash
# Runs each kind of test.  Everything that one run writes goes to a folder of
# its own under OUT, which is deleted if it passes.

# record NAME PASSED FAILED: report a result, and add it to the totals.
record() {
	local verdict=ok

	(($3 == 0)) || verdict=FAILED
	echo "$2 $3" >>"$WORK/totals"
	printf '%-6s  %s (%d of %d, %d s)\n' "$verdict" "$1" "$2" $(($2 + $3)) "$SECONDS"
}

# run_logged FOLDER COMMAND...: as the servers' user, within the time limit.
run_logged() {
	local log=$1/output.log status=0
	shift

	as_server_user timeout --foreground --kill-after=20 "${TEST_TIMEOUT:-600}" "$@" \
		&>"$log" </dev/null || status=$?
	((status != 124)) || echo "# timed out" >>"$log"
	return $status
}

# conclude NAME FOLDER PASSED FAILED
conclude() {
	local name=$1 out=$2 passed=$3 failed=$4 log

	stop_servers "$out"
	# A test that crashes servers on purpose would not notice one crash more.
	if grep -rE --include='*.log' 'TRAP: |: runtime error: |ERROR: AddressSanitizer' \
		"$out" >"$out/traps"; then
		failed=$((failed + 1))
	fi

	record "$name" "$passed" "$failed"
	if ((failed == 0)); then
		[[ ! ${VERBOSE:-} ]] || cat "$out/output.log"
		rm -rf "$out"
		return
	fi

	grep -v '^ok ' "$out/output.log" | tail -n 60 || true
	for log in "$out"/tmp_check/log/regress_log_*; do
		tail -n 15 "$log"
	done
	find "$out" \( -name regression.diffs -o -name traps \) -exec head -n 150 {} \;
	# Data folders are too big to keep.
	rm -rf "$out"/tmp_check/t_*_data
}

# run_tap NAME COMMAND...: a unit test program or a Perl test.
run_tap() {
	local name=$1 out=$OUT/${1##*/} status=0 counts
	shift

	SECONDS=0
	as_server_user mkdir -p "$out/tmp_check"
	TESTDIR=$out TESTDATADIR=$out/tmp_check TESTLOGDIR=$out/tmp_check/log \
		run_logged "$out" "$@" || status=$?
	counts=$("$ROOT/scripts/tap-count" $status <"$out/output.log")
	conclude "$name" "$out" "${counts% *}" "${counts#* }"
}

# run_regress REGRESS|ISOLATION FILE...: one after another, in one database.
run_regress() {
	local suite=$1 out=$OUT/${1,,} names=() name status=0 passed failed
	shift

	SECONDS=0
	for name; do
		name=$(basename "${name%.*}")
		names+=("$name")
		# pg_regress gives up at a test that has no expected output yet.
		[[ -e expected/$name.out ]] || install -D -m 644 /dev/null "expected/$name.out"
	done

	as_server_user mkdir -p "$out"
	start_server asyncpool.require_preload=off max_prepared_transactions=2
	run_logged "$out" make -s installcheck PG_CONFIG="$BINDIR/pg_config" \
		REGRESS= ISOLATION= TAP_TESTS= "$suite=${names[*]}" \
		EXTRA_REGRESS_OPTS="--outputdir=$out" || status=$?
	stop_servers "$PGHOST"
	cp "$SERVER_LOG" "$out"

	passed=$(grep -cE '^ok |\.\.\. ok ' "$out/output.log" || true)
	failed=$(($# - passed))
	((status == 0 || failed > 0)) || failed=1
	if [[ ${ACCEPT:-} ]]; then
		accept_results "$out"/results/*.out
	fi
	conclude "${suite,,}" "$out" "$passed" "$failed"
}

accept_results() {
	local result

	mkdir -p "$ROOT/expected"
	for result; do
		if ! cmp -s "$result" "$ROOT/expected/${result##*/}"; then
			cp "$result" "$ROOT/expected/"
			say "updated expected/${result##*/}"
		fi
	done
}

# The environment that the tests in t/ expect.
prepare_perl_tests() {
	require_node_pg
	cp -R "$(tap_modules)" "$WORK/perl"
	export PERL5LIB=$TREE/t/lib:$WORK/perl${PERL5LIB:+:$PERL5LIB}
	export PG_TEST_PORT_DIR=$WORK/ports
	PG_REGRESS=$("$BINDIR/pg_config" --pkglibdir)/pgxs/src/test/regress/pg_regress
	export PG_REGRESS
}
