/*
 * full_disk.c
 *		A library for LD_PRELOAD that fills a test server's disk, with no need to mount
 *one.
 *
 * While the data directory holds a file named "full", no file of a table, of an index or
 * of a sort can grow.  WAL still can, as if it had a disk of its own.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *) dlsym(RTLD_NEXT, #function))

static bool
has_no_room(int file, off_t end)
{
	char link[64];
	char path[4096] = "";
	struct stat status;

	if (access("full", F_OK) != 0 || fstat(file, &status) != 0 || end <= status.st_size)
		return false;
	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	if (readlink(link, path, sizeof(path) - 1) < 0 || strstr(path, "/base/") == NULL)
		return false;
	errno = ENOSPC;
	return true;
}

ssize_t
pwrite(int file, const void *data, size_t size, off_t offset)
{
	return has_no_room(file, offset + (off_t) size)
			   ? -1
			   : REAL(pwrite)(file, data, size, offset);
}

ssize_t
pwritev(int file, const struct iovec *parts, int count, off_t offset)
{
	return has_no_room(file, offset + 1) ? -1 : REAL(pwritev)(file, parts, count, offset);
}

int
posix_fallocate(int file, off_t offset, off_t size)
{
	return has_no_room(file, offset + size) ? ENOSPC
											: REAL(posix_fallocate)(file, offset, size);
}
