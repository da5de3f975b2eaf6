# A package manager puts the present files over those of 1.0 while the server
# runs.  Until the restart, no process works on the other build's shared memory.

use strict;
use warnings FATAL => 'all';

use AsyncpoolPrograms qw(output_of);
use AsyncpoolTest qw(:all);
use AsyncpoolTest::Release qw(:all);
use AsyncpoolTest::Server qw(crashes log_position);
use File::Basename qw(basename dirname);
use File::Copy qw(cp);
use Test::More;

my $spare = $ENV{ASYNCPOOL_SPARE_BINDIR};
my $asks_for_restart = qr/ERROR:  55000:.*HINT:  [^\n]*restart/si;
my $version = q{SELECT extversion FROM pg_extension WHERE extname = 'asyncpool'};

# Give the spare installation the extension's files from the one with this
# pg_config.  Processes that have the old library loaded keep it.
sub install_from
{
	my ($pg_config) = @_;

	for ([ '--pkglibdir', '' ], [ '--sharedir', '/extension' ])
	{
		my ($option, $folder) = @$_;
		my ($from, $to) =
		  map { output_of($_, $option) =~ s/\n/$folder/r } $pg_config, "$spare/pg_config";

		unlink grep { !-e ("$from/" . basename($_)) } glob "$to/asyncpool*";

		# A process that is starting must not load half a library.
		for my $file (glob "$from/asyncpool*")
		{
			cp($file, "$to/incoming") or die "could not copy $file: $!";
			rename "$to/incoming", "$to/" . basename($file)
			  or die "could not install $file: $!";
		}
	}
	return;
}

for my $preload (0, 1)
{
	my $name = $preload ? 'preloaded' : 'on_demand';

	install_from("$ENV{ASYNCPOOL_RELEASE_BINDIR}/pg_config");
	my $node = release_node($name, bindir => $spare, preload => $preload);
	my $veteran = session($node);
	sql($veteran, q{SELECT asyncpool.create_pool('idle'); CREATE DATABASE other});
	my $position = log_position($node);
	install_from('pg_config');

	like($_->attempt('ALTER EXTENSION asyncpool UPDATE')->{stderr},
		$asks_for_restart, "$name: the update asks for a restart")
	  for $veteran, session($node);
	is(sql($node, $version), '1.0', "$name: and changes nothing");
	like(session($node, dbname => 'other')->attempt('CREATE EXTENSION asyncpool')->{stderr},
		$asks_for_restart, "$name: so does CREATE EXTENSION");

	# This job needs a new worker.
	my $id = sql($veteran, q{SELECT asyncpool.schedule('CREATE TABLE once ()', pool => 'idle')});
	if ($preload)
	{
		is(sql($node, "SELECT asyncpool.wait($id)"),
			't', "$name: new processes go on with the old library");
		await_tick($node);
	}
	else
	{
		my $newcomer = session($node);

		like($newcomer->attempt($_)->{stderr}, $asks_for_restart, "$name: a new session: $_")
		  for (
			q{SELECT asyncpool.schedule('SELECT mark(''refused'')')},
			q{SELECT asyncpool.spawn('SELECT mark(''refused'')')},
			"SELECT asyncpool.cancel($id)",
			q{SELECT asyncpool.start('paused')},
			'TABLE asyncpool.jobs',
			'TABLE asyncpool.cron_jobs',
			'TABLE asyncpool.stat_server');
		$node->wait_for_log(qr/background worker "asyncpool worker".* exit code 1/, $position);
	}
	is(sql($veteran, q{SELECT status FROM asyncpool.jobs WHERE name = 'typed'}),
		'ready', "$name: an old session still works");
	is(crashes($node), 0, "$name: the server did not crash");

	$node->restart;
	is(sql($node, "SELECT asyncpool.wait($id)"),
		't', "$name: a job from before the restart runs");
	sql($node, 'ALTER EXTENSION asyncpool UPDATE');
	is(sql($node, $version), '1.1', "$name: the update works after the restart");
	sql($node, q{SELECT asyncpool.drop_pool('idle')});
	has_contents($node, $name);
	finishes_its_jobs($node, $name);
	$node->stop;
}

# The other way round: the present build is the first to need shared memory.
install_from("$ENV{ASYNCPOOL_RELEASE_BINDIR}/pg_config");
my $node = new_node('unused', install => dirname($spare));
$node->restart;
my $veteran = session($node);
sql($veteran, q{LOAD '$libdir/asyncpool'});
install_from('pg_config');

my $round_trip = q{SELECT asyncpool.wait(asyncpool.spawn('SELECT 1'))};
is(sql($node, $round_trip), 't', 'a server that had no shared memory needs no restart');
like($veteran->attempt($round_trip)->{stderr},
	qr/ERROR/, 'a session with the old library is kept out of it');
is(sql($node, $round_trip), 't', 'and does no harm');

done_testing();
