/*
 * tap.h
 *		Test Anything Protocol output for the unit tests.
 */
#ifndef TAP_H
#define TAP_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

/* Weak, so that a test and its support code share one pair of counters. */
extern int tap_run;
extern int tap_failed;
__attribute__((weak)) int tap_run;
__attribute__((weak)) int tap_failed;

/* Report one test, and return whether it passed. */
#define ok(cond, ...) tap_ok((cond), __FILE__, __LINE__, __VA_ARGS__)

static inline void __attribute__((format(__printf__, 1, 0)))
tap_finish_line(const char *fmt, va_list args)
{
	vfprintf(stdout, fmt, args);
	fputc('\n', stdout);
	fflush(stdout);
}

static inline void __attribute__((format(__printf__, 1, 2)))
diag(const char *fmt, ...)
{
	va_list args;

	fputs("# ", stdout);
	va_start(args, fmt);
	tap_finish_line(fmt, args);
	va_end(args);
}

static inline bool __attribute__((format(__printf__, 4, 5)))
tap_ok(bool passed, const char *file, int line, const char *fmt, ...)
{
	va_list args;

	fprintf(stdout, "%s %d - ", passed ? "ok" : "not ok", ++tap_run);
	va_start(args, fmt);
	tap_finish_line(fmt, args);
	va_end(args);

	if (!passed)
	{
		tap_failed++;
		diag("failed at %s:%d", file, line);
	}
	return passed;
}

/* Print the plan, and return the exit status for main(). */
static inline int
done_testing(void)
{
	fprintf(stdout, "1..%d\n", tap_run);
	return tap_failed > 0;
}

#endif /* TAP_H */
