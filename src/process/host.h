/*-------------------------------------------------------------------------
 *
 * host.h
 *	  What the operating system says of processors and processes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_HOST_H
#define AP_PROCESS_HOST_H

/* Seconds since a process began */
typedef struct ApProcessTimes
{
	double running;		  /* on a processor; negative if unknown */
	double starved;		  /* waiting for one; 0 if unknown */
	double starved_as_of; /* what "running" was when that was last read */
} ApProcessTimes;

extern int ap_host_processors(void);
extern ApProcessTimes ap_host_process_times(int pid, ApProcessTimes previous);

#endif /* AP_PROCESS_HOST_H */
