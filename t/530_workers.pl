# Real worker processes on the libraries in clients/, directly and through
# PgBouncer in transaction mode.  The four crews go through each scene together,
# each with a handler of its own name.

use strict;
use warnings FATAL => 'all';

use AsyncpoolPrograms qw(start_pgbouncer);
use AsyncpoolTest qw(:all);
use AsyncpoolTest::Server qw(new_standby);
use IPC::Run;
use JSON::PP qw(encode_json);
use POSIX qw(WNOHANG WUNTRACED);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

local $ENV{PYTHONPATH} = 'clients/python';

my $node = new_node(
	'primary',
	init => { allows_streaming => 1 },
	conf => "listen_addresses = '127.0.0.1'\nmax_connections = 150");
my $folder = PostgreSQL::Test::Utils::tempdir();

sql(
	$node, q{
	CREATE ROLE app LOGIN;
	GRANT USAGE ON SCHEMA asyncpool TO app;
	CREATE TABLE effect (job bigint, pid integer);
	ALTER TABLE effect OWNER TO app});

my $standby = new_standby($node, 'standby');
my $db = session($node, user => 'app');
my %ports = (
	direct => $node->port,
	PgBouncer =>
	  start_pgbouncer($node, 'default_pool_size = 60', 'server_login_retry = 0'));
my %programs = (
	Python => [ '/usr/bin/python3', 't/clients/worker.py' ],
	'Node.js' => [ 'node', 't/clients/worker.js' ]);
my (@crews, @workers);

for my $language (sort keys %programs)
{
	push @crews, map {
		{
			name => "$language, $_",
			command =>
			  [ @{ $programs{$language} }, "postgresql://app\@127.0.0.1:$ports{$_}/postgres" ]
		}
	} sort keys %ports;
}

sub start_worker
{
	my ($crew, $handler, %options) = @_;
	my $log = "$PostgreSQL::Test::Utils::log_path/worker_" . @workers . '.log';
	my $run = IPC::Run::start(
		[ @{ $crew->{command} }, "$crew->{name} $handler", encode_json(\%options) ],
		\undef, '&>', $log);

	push @workers, { run => $run, log => $log, pid => $run->{KIDS}[0]{PID} };
	return $workers[-1];
}

END
{
	local $? = $?;
	$_->{run}->signal('KILL') for grep { $_->{run}->pumpable } @workers;
}

# The worker's exit status, once it has one.
sub exit_of
{
	my ($worker) = @_;

	poll_until('a worker to exit', sub { $worker->{run}->reap_nb; !$worker->{run}->_running_kids });
	$worker->{run}->finish;
	return $worker->{run}->full_result(0);
}

sub enqueue
{
	my ($crew, $handler, $orders, @arguments) = @_;

	return sql($db,
		    'SELECT asyncpool.enqueue('
		  . join(', ', literal("$crew->{name} $handler"), literal(encode_json($orders)),
			"retry_delay => '1ms'", @arguments)
		  . ')');
}

sub await_start
{
	my ($worker, $id) = @_;

	return poll_until("job $id to start", sub { slurp_file($worker->{log}) =~ /^started $id$/m });
}

# A test that the job comes to have that status, attempts and number of effects.
sub job_becomes
{
	my ($crew, $id, $expected, $name, @columns) = @_;
	my $list = join ', ', 'status', 'attempts',
	  '(SELECT count(*) FROM effect WHERE job = id)', @columns;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return becomes($db, "SELECT $list FROM asyncpool.jobs WHERE id = $id",
		$expected, "$crew->{name}: $name");
}

# Workers that die or stall, with short leases.
for my $crew (@crews)
{
	$crew->{$_} = start_worker($crew, 'main', concurrency => 1, lease => 4) for qw(killed paused);
	$crew->{held} =
	  [ map { enqueue($crew, 'main', { write => 1, deaf => 1, until => "$folder/resumed" }) } 1, 2 ];
	$crew->{poison} = enqueue($crew, 'poison', { write => 1, then => 'die' }, 'max_attempts => 2');
	start_worker($crew, 'poison', lease => 1) for 1, 2;
}
for my $crew (@crews)
{
	await_start($crew->{$_}, '\d+') for qw(killed paused);
	kill 'KILL', $crew->{killed}{pid};
	kill 'STOP', $crew->{paused}{pid};
	$crew->{main} = start_worker($crew, 'main', lease => 4, prefetch => 20);
}
for my $crew (@crews)
{
	job_becomes($crew, $_, 'ok|2|1', 'a killed or paused worker loses its job to another')
	  for @{ $crew->{held} };
}
append_to_file("$folder/resumed", '');
for my $crew (@crews)
{
	kill $_, $crew->{paused}{pid} for qw(CONT TERM);
}
for my $crew (@crews)
{
	is(exit_of($crew->{paused}), 0, "$crew->{name}: a resumed worker stops cleanly");
	is( sql($db, "SELECT pid FROM effect WHERE job IN (@{[ join ',', @{ $crew->{held} } ]})"),
		"$crew->{main}{pid}\n$crew->{main}{pid}",
		"$crew->{name}: and has committed nothing");
}

# Outcomes, and cancels.
for my $crew (@crews)
{
	$crew->{long} = enqueue($crew, 'main', { write => 1, until => "$folder/long" });
	$crew->{canceled} = enqueue($crew, 'main', { write => 1, until => "$folder/never" });
	await_start($crew->{main}, $crew->{canceled});
	sql($db, "SELECT asyncpool.cancel($crew->{canceled})");
}
for my $crew (@crews)
{
	for my $write (0, 1)
	{
		my $how = $write ? 'in a transaction' : 'in a batch';

		sql($db, 'BEGIN');
		my %id = map {
			$_ => enqueue($crew, 'main', { write => $write, then => $_, result => [ 1, 'two' ] },
				'max_attempts => 2')
		} qw(return garble throw refuse snooze);
		sql($db, 'COMMIT');

		job_becomes($crew, $id{return}, "ok|1|$write", "success $how");
		is(sql($db, "SELECT asyncpool.result_json($id{return})"),
			'[1, "two"]', "$crew->{name}: with its result");
		job_becomes($crew, $id{garble}, 'failed|2|0', "a result that jsonb refuses $how");
		job_becomes($crew, $id{throw}, 'failed|2|0|bad luck', "an exception $how", 'error_message');
		job_becomes($crew, $id{refuse}, 'failed|1|0|never', "NoRetry $how", 'error_message');
		job_becomes($crew, $id{snooze}, 'delayed|0|0', "Snooze $how");
	}
	sql($db,
		qq{SELECT asyncpool.enqueue('$crew->{name} main', jsonb_build_object('write', i % 10 = 0),
			task => '$crew->{name}') FROM generate_series(1, 200) i});
}
for my $crew (@crews)
{
	becomes(
		$db, qq{
		SELECT count(*), count(job) FROM asyncpool.jobs LEFT JOIN effect ON job = id
		WHERE task = '$crew->{name}' AND status = 'ok'}, '200|20', "$crew->{name}: many jobs");
	eventually(sub { slurp_file($crew->{main}{log}) },
		'=~', qr/^canceled $crew->{canceled}$/m, "$crew->{name}: a handler hears of a cancel");
	job_becomes($crew, $crew->{poison}, 'failed|2|0|AP002',
		'a job that always kills its worker fails', 'error_code');
}

# SIGTERM.  One handler ends within the grace, one does not, and one job has not started.
for my $crew (@crews)
{
	$crew->{prompt} = enqueue($crew, 'stop', { write => 1, until => "$folder/stopping" });
	$crew->{queued} = enqueue($crew, 'stop', { write => 1 });
	$crew->{stuck} = enqueue($crew, 'stuck', { write => 1, until => "$folder/never" });
	$crew->{patient} = start_worker($crew, 'stop', concurrency => 1, prefetch => 1, lease => 3600, grace => 3600);
	$crew->{hasty} = start_worker($crew, 'stuck', lease => 3600, grace => 0.1);
}
for my $crew (@crews)
{
	await_start($crew->{patient}, $crew->{prompt});
	await_start($crew->{hasty}, $crew->{stuck});
	kill 'TERM', $crew->{$_}{pid} for qw(patient hasty);
	job_becomes($crew, $crew->{queued}, 'ready|0|0', 'SIGTERM releases a job that has not started');
}
append_to_file("$folder/stopping", '');
for my $crew (@crews)
{
	is(exit_of($crew->{$_}), 0, "$crew->{name}: the $_ worker exits") for qw(patient hasty);
	job_becomes($crew, $crew->{prompt}, 'ok|1|1', 'a handler may finish within the grace');
	job_becomes($crew, $crew->{stuck}, 'ready|0|0', 'and after it the job is released');
}

# With prefetch, Node.js has its claim ready at the server, but commits it only on hearing of jobs.
for my $crew (grep { $_->{name} =~ /^Node/ } @crews)
{
	local $ENV{PGAPPNAME} = "idle $crew->{name}";
	my $worker = start_worker($crew, 'idle', prefetch => 1, lease => 3600);

	poll_sql(
		$db, qq{
		SELECT count(*) = 1 FROM pg_stat_activity
		WHERE application_name = '$ENV{PGAPPNAME}' AND wait_event_type = 'Extension'});
	kill 'STOP', $worker->{pid};
	poll_until('a worker to stop', sub { waitpid($worker->{pid}, WNOHANG | WUNTRACED) > 0 });
	my $id = enqueue($crew, 'idle', {});
	job_becomes($crew, $id, 'running|1|0', 'a waiting worker claims without a round trip');
	kill 'KILL', $worker->{pid};
	job_becomes($crew, $id, 'ready|0|0', 'and spends no attempt if it never hears of the job');
}

poll_sql($db, "SELECT now() > started_at + '4.5s' FROM asyncpool.jobs WHERE id = $crews[-1]{long}");
append_to_file("$folder/long", '');
for my $crew (@crews)
{
	job_becomes($crew, $crew->{long}, 'ok|1|1', 'renewal lets a job outlast its lease');
	job_becomes($crew, $crew->{canceled}, 'canceled|1|0', 'a canceled job commits nothing');
}
becomes(
	$node, q{
	SELECT count(*) >= 4 AND count(backend_xmin) = 0 FROM pg_stat_activity
	WHERE state = 'active' AND query LIKE 'CALL asyncpool.await_jobs%'},
	't', 'idle workers hold no snapshot');

# The server goes away while each crew has a job in a transaction and one outside.
sub survive
{
	my ($event, $action) = @_;

	for my $crew (@crews)
	{
		$crew->{cut} = [ map { enqueue($crew, 'main', { write => $_, until => "$folder/$event" }) } 0, 1 ];
		await_start($crew->{main}, $_) for @{ $crew->{cut} };
	}
	$db = session($action->(), user => 'app');
	append_to_file("$folder/$event", '');
	for my $crew (@crews)
	{
		job_becomes($crew, $crew->{cut}[$_], "ok|1|$_", "a $event spends no attempt") for 0, 1;
	}
	return;
}

survive('restart', sub { $node->restart; return $node });

# The standby takes over the primary's address, and is promoted only then.
survive(
	'failover',
	sub {
		$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
		$node->stop('immediate');
		$standby->stop;
		$standby->{_port} = $node->port;
		$standby->append_conf('postgresql.conf', "port = @{[ $node->port ]}\nprimary_conninfo = ''");
		$standby->start;
		$standby->promote;
		return $standby;
	});

kill 'TERM', $_->{main}{pid} for @crews;
is(exit_of($_->{main}), 0, "$_->{name}: the same worker served throughout") for @crews;

done_testing();
