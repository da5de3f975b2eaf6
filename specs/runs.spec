# A rollback to a savepoint gives up the run that was begun since.

setup
{
	CREATE PROCEDURE graph_of(name text) LANGUAGE sql AS $$
		SELECT FROM asyncpool.schedule_graph(
			jsonb_build_array(jsonb_build_object('name', name, 'command', 'SELECT 1')), 'savepoints')
	$$;
}

teardown
{
	SELECT FROM asyncpool.drain();
	DROP PROCEDURE graph_of;
}

session a
setup			{ BEGIN; }
step a_undone	{ SAVEPOINT s; CALL graph_of('undone'); ROLLBACK TO s; }
step a_single	{ SELECT FROM asyncpool.schedule('SELECT 1', name => 'a single', task => 'savepoints'); }
step a_released	{ SAVEPOINT t; CALL graph_of('a released'); RELEASE t; }
step a_graph	{ CALL graph_of('a graph'); }
step a_commit	{ COMMIT; }

session b
step b_first	{ CALL graph_of('b first'); }
step b_second	{ CALL graph_of('b second'); }
step runs		{ SELECT name, run FROM asyncpool.jobs WHERE task = 'savepoints' ORDER BY id; }

# The single job joins the latest run, and b takes the number that a gave up.
permutation b_first a_undone a_single b_second a_released a_graph a_commit runs
