/*-------------------------------------------------------------------------
 *
 * graph_order.c
 *	  Putting the jobs of schedule_graph() in order.
 *
 * This takes time linear in jobs and dependencies, does not recurse, and needs
 * no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "api/graph_order.h"
#include "base/errors.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "values/json.h"

/* Names that a message about a cycle spells out */
#define MAX_CYCLE_SHOWN 100

typedef struct NameEntry
{
	const char *name;
	int position;
	uint32 hash;
	char status;
} NameEntry;

#define SH_PREFIX names
#define SH_ELEMENT_TYPE NameEntry
#define SH_KEY_TYPE const char *
#define SH_KEY name
#define SH_HASH_KEY(table, key) \
	hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Reads a key's value, and returns false if it is absent or null. */
static bool
get_field(JsonbContainer *object, const char *key, JsonbValue *value)
{
	return getKeyJsonValueFromContainer(object, key, (int) strlen(key),
										value) &&
		   value->type != jbvNull;
}

static void
read_job(ApGraph *graph, int position, JsonbValue *element, names_hash *names)
{
	ApGraphJob *job = &graph->jobs[position];
	JsonbValue name;
	bool repeated;
	NameEntry *entry;

	if (element->type != jbvBinary ||
		!JsonContainerIsObject(element->val.binary.data))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("element %d of jobs is not a JSON object", position + 1));
	job->object = element->val.binary.data;
	if (!get_field(job->object, "name", &name))
		return;
	if (name.type != jbvString)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("name in element %d of jobs is not a string",
					   position + 1));

	job->name = ap_json_scalar_text(&name);
	entry = names_insert(names, job->name, &repeated);
	if (repeated)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("job name \"%s\" is used more than once", job->name));
	entry->position = position;
}

static bool
read_id(Numeric number, int64 *id)
{
	char *end;

	errno = 0;
	*id = strtoi64(numeric_normalize(number), &end, 10);
	return errno == 0 && *end == '\0';
}

static void
report_invalid_depends_on(void)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("depends_on must be an array of names and ids"));
}

static void
read_dependency(ApGraphJob *job, JsonbValue *dependency, names_hash *names)
{
	int64 id;

	if (dependency->type == jbvString)
	{
		char *name = ap_json_scalar_text(dependency);
		NameEntry *entry = names_lookup(names, name);

		if (entry == NULL)
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("depends_on names \"%s\", which is not a job of this graph",
						   name),
					errhint("Give a job from an earlier call by its id, as a number."));
		job->needs[job->need_count++] = entry->position;
		pfree(name);
	}
	else if (dependency->type == jbvNumeric &&
			 read_id(dependency->val.numeric, &id))
		ap_ids_add(&job->earlier, id);
	else
		report_invalid_depends_on();
}

static void
read_dependencies(ApGraphJob *job, names_hash *names)
{
	JsonbIterator *iterator;
	JsonbValue list;
	JsonbValue dependency;

	if (!get_field(job->object, "depends_on", &list))
		return;
	if (list.type != jbvBinary || !JsonContainerIsArray(list.val.binary.data))
		report_invalid_depends_on();

	job->needs = palloc(sizeof(int) * JsonContainerSize(list.val.binary.data));
	iterator = JsonbIteratorInit(list.val.binary.data);
	(void) JsonbIteratorNext(&iterator, &dependency, true);
	while (JsonbIteratorNext(&iterator, &dependency, true) == WJB_ELEM)
		read_dependency(job, &dependency, names);
}

/*
 * Fails, spelling out a cycle.  The last job on the path depends on "culprit",
 * which is itself on the path.
 */
static void
report_cycle(const ApGraph *graph, const int *path, int length, int culprit)
{
	StringInfoData cycle;
	int start = length - 1;

	while (path[start] != culprit)
		start--;
	initStringInfo(&cycle);
	for (int i = start; i < Min(length, start + MAX_CYCLE_SHOWN); i++)
		appendStringInfo(&cycle, "%s -> ", graph->jobs[path[i]].name);
	if (length - start > MAX_CYCLE_SHOWN)
		appendStringInfo(&cycle, "(%d more) -> ",
						 length - start - MAX_CYCLE_SHOWN);

	ereport(ERROR,
			errcode(ERRCODE_INVALID_RECURSION),
			errmsg("dependency cycle: %s%s", cycle.data,
				   graph->jobs[culprit].name),
			errdetail("Each of these jobs depends on the next."));
}

/* Fills in graph->order by a depth-first search, and fails on a cycle. */
static void
sort(ApGraph *graph)
{
	enum
	{
		UNSEEN = -1,
		PLACED = -2
	};

	/* For a job on the path, how many of its needs have been followed */
	int *progress = palloc(sizeof(int) * graph->count);
	int *path = palloc(sizeof(int) * graph->count);
	int placed = 0;

	for (int i = 0; i < graph->count; i++)
		progress[i] = UNSEEN;

	for (int root = 0; root < graph->count; root++)
	{
		int length = 0;

		if (progress[root] != UNSEEN)
			continue;
		progress[root] = 0;
		path[length++] = root;
		while (length > 0)
		{
			int current = path[length - 1];
			int next;

			if (progress[current] == graph->jobs[current].need_count)
			{
				progress[current] = PLACED;
				graph->order[placed++] = path[--length];
				continue;
			}
			next = graph->jobs[current].needs[progress[current]++];
			if (progress[next] >= 0)
				report_cycle(graph, path, length, next);
			if (progress[next] == UNSEEN)
			{
				progress[next] = 0;
				path[length++] = next;
			}
		}
	}
}

/*
 * Returns the jobs of a JSON array, with an order in which to submit them.
 * Fails if a name or a dependency is invalid, or on a cycle; the other keys are
 * left for the caller to check.  The result points into the JSON.
 */
ApGraph
ap_graph_read(Jsonb *json)
{
	ApGraph graph = {JB_ROOT_COUNT(json)};
	JsonbIterator *iterator;
	JsonbValue element;
	names_hash *names;

	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("jobs must be a JSON array of objects"));
	if (graph.count > AP_MAX_GRAPH_JOBS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a graph cannot have more than %d jobs",
					   AP_MAX_GRAPH_JOBS));

	graph.jobs = palloc0(sizeof(ApGraphJob) * graph.count);
	graph.order = palloc(sizeof(int) * graph.count);
	names = names_create(CurrentMemoryContext, graph.count, NULL);

	iterator = JsonbIteratorInit(&json->root);
	(void) JsonbIteratorNext(&iterator, &element, true);
	for (int i = 0; JsonbIteratorNext(&iterator, &element, true) == WJB_ELEM;
		 i++)
		read_job(&graph, i, &element, names);
	for (int i = 0; i < graph.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		read_dependencies(&graph.jobs[i], names);
	}
	names_destroy(names);
	sort(&graph);
	return graph;
}
