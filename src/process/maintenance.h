/*-------------------------------------------------------------------------
 *
 * maintenance.h
 *	  When a database needs its maintainer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AP_PROCESS_MAINTENANCE_H
#define AP_PROCESS_MAINTENANCE_H

#include "scheduler/records.h"

extern bool ap_maintenance_is_due(const ApPass *pass, ApDatabase *database);

#endif /* AP_PROCESS_MAINTENANCE_H */
