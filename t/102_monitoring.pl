# The queries of monitoring/ in the real exporter, and its alert rules in
# promtool.

use strict;
use warnings FATAL => 'all';

use AsyncpoolPrograms qw(start_daemon);
use AsyncpoolTest qw(:all);
use HTTP::Tiny;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(command_ok slurp_file);
use Test::More;

my $node = new_node('monitoring', conf => "listen_addresses = '127.0.0.1'");
my $port = PostgreSQL::Test::Cluster::get_free_port();

# The samples, by name and those labels that tell them apart here.
sub scrape
{
	my $response = HTTP::Tiny->new(no_proxy => '127.0.0.1')
	  ->get("http://127.0.0.1:$port/metrics");
	my %samples;

	$response->{success} or BAIL_OUT($response->{content});
	for (split /\n/, $response->{content})
	{
		my ($name, $labels, $value) = /^(\w+)(\{.*\}|) (\S+)$/ or next;

		$samples{ join ' ', $name, $labels =~ /\b(?:pool|name)="(.*?)"/g } =
		  $value;
	}
	return \%samples;
}

my ($grants) =
  slurp_file('monitoring/queries.yaml') =~ /((?:^#\s+GRANT .*\n)+)/m;

sql($node, 'CREATE ROLE prometheus LOGIN;' . $grants =~ s/^#//mgr);
sql(
	$node, q{
	SELECT asyncpool.create_pool('mail', queue_capacity => 3);
	SELECT asyncpool.wait(array_agg(asyncpool.spawn('SELECT 1 / $1', n, pool => 'mail')),
						  raise_error => false)
	FROM generate_series(0, 2) n;
	SELECT asyncpool.stop('mail');
	SELECT asyncpool.try_schedule('SELECT 1', pool => 'mail') FROM generate_series(1, 4);

	SELECT asyncpool.cron('good', '@yearly', 'SELECT 1');
	SELECT asyncpool.cron('bad', '@yearly', 'SELECT 1 / 0');
	SELECT asyncpool.cron('off', '@yearly', 'SELECT 1', active => false);
	SELECT asyncpool.cron('deep', '@yearly', $$SELECT asyncpool.schedule('SELECT 1 / 0')$$);
	SELECT asyncpool.cron_run('deep'), asyncpool.cron_run('good'), asyncpool.cron_run('bad');
	SELECT asyncpool.drain()});

{
	local $ENV{DATA_SOURCE_NAME} = sprintf
	  'postgresql://prometheus@127.0.0.1:%d/postgres?sslmode=disable',
	  $node->port;

	# Old exporters' own queries fail on new servers.
	start_daemon(
		$port, 'prometheus-postgres-exporter',
		"--web.listen-address=127.0.0.1:$port",
		'--extend.query-path=monitoring/queries.yaml',
		'--disable-default-metrics', '--disable-settings-metrics');
}

my $samples = scrape();
my %expected = (
	'pg_exporter_last_scrape_error' => 0,
	'asyncpool_pool_stopped default' => 0,
	'asyncpool_pool_oldest_ready_age_seconds default' => 0,
	'asyncpool_pool_stopped mail' => 1,
	'asyncpool_pool_queue_capacity mail' => 3,
	'asyncpool_pool_queue_depth mail' => 3,
	'asyncpool_pool_ready_jobs mail' => 3,
	'asyncpool_pool_jobs_submitted_total mail' => 6,
	'asyncpool_pool_jobs_succeeded_total mail' => 2,
	'asyncpool_pool_jobs_failed_total mail' => 1,
	'asyncpool_pool_jobs_rejected_total mail' => 1,
	'asyncpool_server_preloaded' => 0,
	'asyncpool_server_max_memory_bytes' => 2**30,
	'asyncpool_cron_active off' => 0,
	'asyncpool_cron_last_run_failed bad' => 1,
	'asyncpool_cron_last_run_failed deep' => 1,
	'asyncpool_cron_last_run_failed good' => 0,
	'asyncpool_cron_last_success_timestamp_seconds bad' => 0,
	'asyncpool_cron_overdue_seconds good' => 0);

cmp_ok($samples->{$_}, '==', $expected{$_}, $_) for sort keys %expected;
cmp_ok($samples->{$_}, '>', 0, $_)
  for 'asyncpool_pool_oldest_ready_age_seconds mail',
  'asyncpool_pool_exec_seconds_total mail',
  'asyncpool_cron_last_success_timestamp_seconds good';

is_deeply([ grep { /^asyncpool/ && $samples->{$_} eq 'NaN' } keys %$samples ],
	[], 'every sample is a number');

my %exported = map { (split)[0] => 1 } keys %$samples;
my @declared =
  slurp_file('monitoring/queries.yaml') =~ /usage: (?:GAUGE|COUNTER)/g;
my @used = uniq slurp_file('monitoring/alerts.yaml') =~ /\basyncpool_\w+/g;

is(grep({ /^asyncpool_/ } keys %exported),
	@declared, 'the exporter gives the metrics that are declared');
is_deeply([ grep { !$exported{$_} } @used ],
	[], 'the alerts use only those');

command_ok([qw(promtool check rules monitoring/alerts.yaml)],
	'the alert rules are valid');
command_ok([qw(promtool test rules monitoring/alerts_test.yaml)],
	'the alerts fire when they should');

done_testing();
