/*
 * no_space.c
 *		Makes a test server believe that a file system is full.
 *
 * Loaded with LD_PRELOAD.  While the symbolic link named by NO_SPACE_LINK
 * exists, no file under its target can grow.  WAL is exempt, because PostgreSQL
 * itself does not survive running out of that.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static bool
is_on_full_file_system(int fd)
{
	const char *link = getenv("NO_SPACE_LINK");
	char full[PATH_MAX] = {0};
	char path[PATH_MAX] = {0};
	char descriptor[64];

	if (link == NULL || readlink(link, full, sizeof(full) - 1) < 0)
		return false;

	snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", fd);
	return readlink(descriptor, path, sizeof(path) - 1) > 0 &&
		   strncmp(path, full, strlen(full)) == 0 &&
		   strstr(path, "/pg_wal/") == NULL;
}

/* Sets errno if the file cannot be made to reach this far. */
static bool
lacks_space(int fd, off_t end)
{
	int saved_errno = errno;
	struct stat file;
	bool lacks = is_on_full_file_system(fd) && fstat(fd, &file) == 0 &&
				 end > file.st_size;

	errno = lacks ? ENOSPC : saved_errno;
	return lacks;
}

/* The file's size says nothing here, since ftruncate() may have come first. */
int
posix_fallocate(int fd, off_t offset, off_t length)
{
	if (is_on_full_file_system(fd))
		return ENOSPC;
	return NEXT(posix_fallocate)(fd, offset, length);
}

ssize_t
pwrite(int fd, const void *buffer, size_t length, off_t offset)
{
	if (lacks_space(fd, offset + (off_t) length))
		return -1;
	return NEXT(pwrite)(fd, buffer, length, offset);
}

ssize_t
pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	off_t end = offset;

	for (int i = 0; i < count; i++)
		end += (off_t) parts[i].iov_len;
	if (lacks_space(fd, end))
		return -1;
	return NEXT(pwritev)(fd, parts, count, offset);
}
