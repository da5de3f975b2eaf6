/*
 * xlocale.h
 *		Stands in for a header that glibc 2.26 dropped, and that the c.h of a
 *		server built against an older glibc still includes.
 */
#include <locale.h>
