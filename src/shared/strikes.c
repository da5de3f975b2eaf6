/*-------------------------------------------------------------------------
 *
 * strikes.c
 *	  Finding out which jobs crash the server.
 *
 * A job whose process dies takes the server through recovery, and is then run
 * again.  To end that loop, each worker notes its job in a small mapped file,
 * which outlives shared memory.  A worker that is merely told to quit, because
 * another process died or the server is being stopped, adds that to its note.
 * At start-up the notes thus tell which jobs were running, and whose process
 * died.
 *
 * That is not yet proof: the kernel may have killed it for a neighbor's use of
 * memory, or the whole server may have been killed.  So the launcher notes too
 * that it was told of a crash, and a job that died in one becomes a suspect,
 * which runs alone (see solo.c).  It is condemned for crashing while alone.
 *
 * Each worker writes only its own note and the record of its own job, without a
 * lock.  The file is never synced: losing it loses only strikes.  Base backups
 * leave out its directory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "postmaster/postmaster.h"
#include "shared/strikes.h"
#include "storage/fd.h"
#include "storage/pmsignal.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#define STRIKES_FILE PG_STAT_TMP_DIR "/asyncpool.strikes"
#define STRIKES_MAGIC UINT64CONST(0xA5F0015791CE0002)
#define RECORDS 64

/*
 * A job may also take everything down with it, as by exhausting a container's
 * memory, or never get to be alone.  That is told from bad luck only by
 * happening again and again.
 */
#define DEATHS_TO_SUSPECT 5
#define DEATHS_TO_CONDEMN 10

/* How long a suspect has the server to itself; more for each further death */
#define FIRST_SOLO (30 * USECS_PER_SEC)
#define SOLO_GROWTH 10
#define LONGEST_SOLO USECS_PER_DAY

typedef struct JobKey
{
	int64 id; /* 0 if there is no job */
	Oid database;
	Oid journal;
} JobKey;

typedef enum Fate
{
	FATE_DIED, /* unless the worker has said otherwise */
	FATE_QUIT,
	FATE_QUIT_WITH_HELPERS /* what died may have been its parallel worker */
} Fate;

typedef struct Note
{
	JobKey job;
	Fate fate;
	char padding[44]; /* workers' notes share no cache line */
} Note;

typedef struct Record
{
	JobKey job;
	int32 deaths;		/* of its process, for whatever reason */
	int32 crashes;		/* those that the rest of the server outlived */
	int32 lone_crashes; /* those with no other job running */
	bool condemned;
} Record;

typedef struct StrikesFile
{
	uint64 magic;
	TimestampTz postmaster_start;
	bool crash_seen; /* the launcher was told to quit for one */
	char padding[47];
	Record records[RECORDS];		   /* latest first */
	Note notes[FLEXIBLE_ARRAY_MEMBER]; /* by proc */
} StrikesFile;

static volatile StrikesFile *file = NULL;
static volatile Note *my_note = NULL;
static bool any_record = false;

static Size
file_size(void)
{
	return offsetof(StrikesFile, notes) + sizeof(Note) * MaxBackends;
}

static void
complain(void)
{
	ereport(LOG,
			errcode_for_file_access(),
			errmsg("could not use file \"%s\": %m", STRIKES_FILE),
			errdetail("Jobs that crash the server will not be recognized."));
}

static bool
same_job(const volatile JobKey *a, const volatile JobKey *b)
{
	return a->id == b->id && a->database == b->database &&
		   a->journal == b->journal;
}

static bool
is_suspect(const volatile Record *record)
{
	return record->crashes > 0 || record->deaths >= DEATHS_TO_SUSPECT;
}

/* Finds or makes a job's record, and moves it to the front. */
static Record *
raise_record(Record *records, const JobKey *job)
{
	Record record = {*job};
	int i = 0;

	while (i < RECORDS - 1 && !same_job(&records[i].job, job))
		i++;
	if (same_job(&records[i].job, job))
		record = records[i];
	memmove(&records[1], &records[0], sizeof(Record) * i);
	records[0] = record;
	return &records[0];
}

/* Enters that many notes in the records.  Returns how many are of suspects. */
static int
judge(StrikesFile *old, int count)
{
	/* A postmaster that was due to restart, and is gone, was killed as well. */
	bool crash = old->crash_seen &&
				 (old->postmaster_start == PgStartTime || !restart_after_crash);
	int running = 0;
	int died = 0;
	int suspects = 0;
	Fate guilty;

	for (int i = 0; i < count; i++)
	{
		running += old->notes[i].job.id != 0;
		died += old->notes[i].job.id != 0 && old->notes[i].fate == FATE_DIED;
	}
	guilty = crash && died == 0 ? FATE_QUIT_WITH_HELPERS : FATE_DIED;

	for (int i = 0; i < count; i++)
	{
		Record *record;

		if (old->notes[i].job.id == 0 || old->notes[i].fate != guilty)
			continue;
		record = raise_record(old->records, &old->notes[i].job);
		record->deaths++;
		record->crashes += crash;
		record->lone_crashes += crash && running == 1;

		/* The first crash, which made it a suspect, may have had company. */
		record->condemned = (record->crashes >= AP_MAX_STRIKES &&
							 record->lone_crashes >= AP_MAX_STRIKES - 1) ||
							(record->deaths >= DEATHS_TO_CONDEMN && died == 1);
		suspects += is_suspect(record) && !record->condemned;
	}
	return suspects;
}

/*
 * Turns the notes left behind into strikes.  The process that creates shared
 * memory calls it, so no worker has started.  Returns how many of the jobs that
 * were running are now to run alone.  Trouble with the file is only logged.
 * The scheduler's lock is not needed.
 */
int
ap_strikes_count(void)
{
	int fd = OpenTransientFile(STRIKES_FILE, O_RDWR | O_CREAT | PG_BINARY);
	Size header = offsetof(StrikesFile, notes);
	struct stat status;
	Size size = fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : 0;
	StrikesFile *contents = palloc0(Max(size, file_size()));
	int suspects = 0;

	if (size >= header && read(fd, contents, size) == (ssize_t) size &&
		contents->magic == STRIKES_MAGIC)
		suspects = judge(contents, (int) ((size - header) / sizeof(Note)));
	else
		memset(contents, 0, header);

	contents->magic = STRIKES_MAGIC;
	contents->postmaster_start = PgStartTime;
	contents->crash_seen = false;
	memset(contents->notes, 0, file_size() - header);

	/* Written out in full, so that storing to the mapping needs no space */
	if (fd < 0 ||
		pwrite(fd, contents, file_size(), 0) != (ssize_t) file_size() ||
		ftruncate(fd, (off_t) file_size()) != 0)
	{
		complain();
		(void) unlink(STRIKES_FILE);
	}
	if (fd >= 0)
		CloseTransientFile(fd);
	pfree(contents);
	return suspects;
}

static void
handle_quit(SIGNAL_ARGS)
{
	if (!OidIsValid(my_note->job.database))
		file->crash_seen = GetQuitSignalReason() == PMQUIT_FOR_CRASH;
	else if (IsInParallelMode() && max_parallel_workers > 0)
		my_note->fate = FATE_QUIT_WITH_HELPERS;
	else
		my_note->fate = FATE_QUIT;
	SignalHandlerForCrashExit(postgres_signal_arg);
}

/*
 * Maps the file in a worker that has connected.  The launcher passes invalid
 * OIDs, and so becomes the witness of any crash.  If the file cannot be mapped,
 * jobs still run, and only their crashes go uncounted.  The caller must not
 * hold the lock.
 */
void
ap_strikes_open(int proc, Oid database, Oid journal)
{
	int fd = OpenTransientFile(STRIKES_FILE, O_RDWR | PG_BINARY);
	void *mapping;

	/* A missing file was reported when it could not be made. */
	if (fd < 0)
		return;
	mapping =
		mmap(NULL, file_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		complain();
	CloseTransientFile(fd);
	if (mapping == MAP_FAILED)
		return;

	file = mapping;
	for (int i = 0; i < RECORDS; i++)
		any_record |= file->records[i].job.id != 0;
	my_note = &file->notes[proc];
	my_note->job.database = database;
	my_note->job.journal = journal;
	pqsignal(SIGQUIT, handle_quit);
}

static volatile Record *
find_record(int64 id)
{
	for (int i = 0; any_record && i < RECORDS; i++)
	{
		if (same_job(&file->records[i].job, &(JobKey){id, my_note->job.database,
													  my_note->job.journal}))
			return &file->records[i];
	}
	return NULL;
}

/*
 * Returns 0, or for a scheduled job that is condemned and must not run, how
 * often it has taken the server down.  Sets *solo to the microseconds for which
 * the job is to run alone: 0 if it is no suspect, and -1 if no job is.  Needs
 * no lock.
 */
int
ap_strikes_look_up(int64 id, int64 *solo)
{
	volatile Record *record = find_record(id);

	*solo = any_record ? 0 : -1;
	if (record && is_suspect(record))
	{
		int repeats =
			Max(record->crashes - 1, record->deaths - DEATHS_TO_SUSPECT);

		for (*solo = FIRST_SOLO; repeats > 0; repeats--)
			*solo = Min(*solo * SOLO_GROWTH, LONGEST_SOLO);
	}
	return record && record->condemned ? record->deaths : 0;
}

/* Notes the job that this worker is running, or 0 for none.  Needs no lock. */
void
ap_strikes_note(int64 id)
{
	if (my_note)
		my_note->job.id = id;
}

/*
 * Forgets the crashes of a job that has ended, so that retry() starts afresh.
 * Needs no lock.
 */
void
ap_strikes_forgive(int64 id)
{
	volatile Record *record = find_record(id);

	if (record)
		record->job.id = 0;
}
