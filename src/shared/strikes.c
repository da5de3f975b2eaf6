/*-------------------------------------------------------------------------
 *
 * strikes.c
 *	  Remembering which jobs have crashed the server.
 *
 * A job whose process dies takes the server through recovery, and is then run
 * again.  To end that cycle, each worker notes its job in a small mapped file,
 * which outlives shared memory.  A worker that is merely told to quit, because
 * another process died or the server is being stopped, erases its note first.
 * A note found at start-up thus names the culprit, and is a strike against it.
 *
 * Each worker writes only its own note and the record of its own job.  The
 * file is never synced: losing it loses only strikes.  Base backups leave out
 * its directory.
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
#include "shared/strikes.h"
#include "storage/fd.h"

#define STRIKES_FILE PG_STAT_TMP_DIR "/asyncpool.strikes"
#define RECORDS 64

typedef struct Note
{
	int64 id; /* 0 if unused */
	Oid database;
	Oid journal;
	int64 strikes;
	char padding[40]; /* workers' notes share no cache line */
} Note;

/* The file has RECORDS records of strikes, latest first, then the notes. */
static volatile Note *records = NULL;
static volatile Note *my_note = NULL;
static bool any_record = false;

static Size
file_size(void)
{
	return sizeof(Note) * (RECORDS + MaxBackends);
}

static void
complain(void)
{
	ereport(LOG, errcode_for_file_access(),
			errmsg("could not use file \"%s\": %m", STRIKES_FILE),
			errdetail("Jobs that crash the server will not be recognized."));
}

static bool
same_job(const volatile Note *a, const volatile Note *b)
{
	return a->id == b->id && a->database == b->database &&
		   a->journal == b->journal;
}

static void
add_strike(Note *table, Note culprit)
{
	int place = 0;

	while (place < RECORDS - 1 && !same_job(&table[place], &culprit))
		place++;
	culprit.strikes =
		same_job(&table[place], &culprit) ? table[place].strikes + 1 : 1;
	memmove(&table[1], &table[0], sizeof(Note) * place);
	table[0] = culprit;
}

/* Turns the notes left behind into strikes, before any worker starts. */
void
ap_strikes_count(void)
{
	Note *table = palloc0(file_size());
	int fd = OpenTransientFile(STRIKES_FILE, O_RDWR | O_CREAT | PG_BINARY);
	Note note;

	if (fd >= 0 && read(fd, table, sizeof(Note) * RECORDS) >= 0)
	{
		while (read(fd, &note, sizeof(note)) == sizeof(note))
		{
			if (note.id != 0)
				add_strike(table, note);
		}
	}

	/* Written out in full, so that storing to the mapping needs no space */
	if (fd < 0 || pwrite(fd, table, file_size(), 0) != (ssize_t) file_size() ||
		ftruncate(fd, (off_t) file_size()) != 0)
	{
		complain();
		(void) unlink(STRIKES_FILE);
	}
	if (fd >= 0)
		CloseTransientFile(fd);
	pfree(table);
}

static void
handle_quit(SIGNAL_ARGS)
{
	/* The process that died may have been one of this job's helpers. */
	if (!IsInParallelMode())
		ap_strikes_leave();
	SignalHandlerForCrashExit(postgres_signal_arg);
}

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

	records = mapping;
	for (int i = 0; i < RECORDS; i++)
		any_record |= records[i].id != 0;
	my_note = &records[RECORDS + proc];
	my_note->database = database;
	my_note->journal = journal;
	pqsignal(SIGQUIT, handle_quit);
}

static volatile Note *
find_record(int64 id)
{
	for (int i = 0; any_record && i < RECORDS; i++)
	{
		if (same_job(&records[i],
					 &(Note){id, my_note->database, my_note->journal}))
			return &records[i];
	}
	return NULL;
}

/* Notes that a scheduled job is running, and returns its strikes. */
int
ap_strikes_enter(int64 id)
{
	volatile Note *record = find_record(id);

	if (my_note)
		my_note->id = id;
	return record ? (int) record->strikes : 0;
}

void
ap_strikes_leave(void)
{
	if (my_note)
		my_note->id = 0;
}

/* For a job that has ended, and may be retried */
void
ap_strikes_forgive(int64 id)
{
	volatile Note *record = find_record(id);

	if (record)
		record->id = 0;
}
