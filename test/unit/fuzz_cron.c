/*-------------------------------------------------------------------------
 *
 * fuzz_cron.c
 *	  libFuzzer target for the cron parser and the search for a firing.
 *
 * An input is a schedule, optionally followed by a zero byte and then by bytes
 * that choose the starting time and a zone with one clock change near it.
 *
 *-------------------------------------------------------------------------
 */
#include "c.h"

#include <time.h>

#include "calendar/cron_fields.h"

typedef struct Scene
{
	int32 start;	  /* in units of 2,003 seconds */
	int16 change;	  /* minutes from the start */
	int16 offsets[2]; /* before and after, in units of 15 seconds */
} Scene;

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

static void
require(bool condition)
{
	if (!condition)
		abort();
}

static int64
start_time(const Scene *scene)
{
	return scene->start * INT64CONST(2003);
}

static int64
change_time(const Scene *scene)
{
	return start_time(scene) + scene->change * 60;
}

static int32
scene_zone(void *arg, int64 time, int64 *until)
{
	const Scene *scene = arg;
	bool changed = time >= change_time(scene);

	*until = changed ? AP_CRON_FOREVER : change_time(scene);
	return scene->offsets[changed] * 15;
}

static bool
allows(const ApCron *cron, ApCronField field, int value)
{
	return ((cron->allowed[field] >> value) & 1) != 0;
}

static struct tm
calendar(int64 reading)
{
	time_t seconds = reading;

	return *gmtime(&seconds);
}

static bool
matches(const ApCron *cron, int64 reading)
{
	struct tm tm = calendar(reading);
	int length = tm.tm_mday;

	while (calendar(reading + (length + 1 - tm.tm_mday) * 86400).tm_mday != 1)
		length++;

	return tm.tm_sec == 0 && allows(cron, AP_CRON_MINUTE, tm.tm_min) &&
		   allows(cron, AP_CRON_HOUR, tm.tm_hour) &&
		   allows(cron, AP_CRON_MONTH, tm.tm_mon + 1) &&
		   ap_cron_allows_day(cron, tm.tm_mday, length, tm.tm_wday);
}

static void
check_firings(const ApCron *cron, Scene *scene)
{
	int64 after = start_time(scene);

	for (int i = 0; i < 3; i++)
	{
		int64 next;
		int64 again;
		int64 until;

		require(ap_cron_next(cron, after, scene_zone, scene, &next));
		require(next > after);
		require(matches(cron, next + scene_zone(scene, next, &until)) ||
				(cron->fixed_time && next == change_time(scene)));

		/* Asking later, but before the firing, must not change the answer. */
		require(ap_cron_next(cron, after + (next - after) / 2, scene_zone,
							 scene, &again));
		require(again == next);
		require(ap_cron_next(cron, next - 1, scene_zone, scene, &again));
		require(again == next);

		after = next;
	}
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	size_t length = size > 0 ? strnlen((const char *) data, size) : 0;
	char *schedule = calloc(length + 1, 1);
	Scene scene = {0};
	ApCron cron;
	ApCronError error;

	require(schedule != NULL);
	if (length > 0)
		memcpy(schedule, data, length);
	if (size > length)
		memcpy(&scene, data + length + 1,
			   Min(size - length - 1, sizeof(scene)));

	if (ap_cron_parse(schedule, &cron, &error))
		check_firings(&cron, &scene);
	if (error.problem >= AP_CRON_BAD_SYNTAX)
		require(error.field < AP_CRON_NUM_FIELDS && error.length > 0 &&
				error.text >= schedule &&
				error.text + error.length <= schedule + length);
	else
		require(error.text == NULL);

	free(schedule);
	return 0;
}
