/*-------------------------------------------------------------------------
 *
 * buffer_pin.c
 *	  Finding out whether another process waits for a page that we have pinned.
 *
 * A scan keeps its current page pinned, and VACUUM may have to wait until
 * nobody else pins a page.  No lock shows that wait, so neither
 * pg_blocking_pids() nor the server's deadlock detector knows of it.
 *
 * Buffer headers are read without their locks.  The answer can therefore be out
 * of date, as every observation in the search for deadlocks can.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "base/compat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "waiting/buffer_pin.h"

/* Looks that must agree, since others may pin and unpin the page meanwhile */
#define LOOKS 3

static uint32
pin_count(BufferDesc *header)
{
	return BUF_STATE_GET_REFCOUNT(pg_atomic_read_u32(&header->state));
}

/*
 * The server does not tell a process which pins it has.  But the shared count
 * is one of processes, so it stays as it is if we pin a page for a second time.
 */
static bool
is_pinned_by_us(BufferDesc *header)
{
	Buffer buffer = BufferDescriptorGetBuffer(header);
	BufferTag tag = header->tag;
	bool ours = true;

	for (int i = 0; i < LOOKS && ours; i++)
	{
		uint32 before = pin_count(header);

		if (!ReadRecentBuffer(ap_buffer_tag_file(&tag), tag.forkNum,
							  tag.blockNum, buffer))
			return false;
		ours = pin_count(header) == before;
		ReleaseBuffer(buffer);
	}
	return ours;
}

/*
 * Returns whether that process is asleep until this one unpins a page.  This
 * must run in a transaction, without the scheduler's lock.  It goes through the
 * shared buffers only if the process is waiting for a pin at all.
 */
bool
ap_awaits_our_buffer_pin(int proc)
{
	const char *waits_for =
		pgstat_get_wait_event_type(GetPGProcByNumber(proc)->wait_event_info);

	if (waits_for == NULL || strcmp(waits_for, "BufferPin") != 0)
		return false;
	for (int i = 0; i < NBuffers; i++)
	{
		BufferDesc *header = GetBufferDescriptor(i);

		if ((pg_atomic_read_u32(&header->state) & BM_PIN_COUNT_WAITER) &&
			header->wait_backend_pgprocno == proc)
			return is_pinned_by_us(header);
	}
	return false;
}
