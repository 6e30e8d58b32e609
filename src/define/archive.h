/*
 * archive.h
 *		Reading a tar archive that is in memory.
 */
#ifndef MM_ARCHIVE_H
#define MM_ARCHIVE_H

#include "nodes/pg_list.h"

typedef struct ArchiveFile
{
	char *name;
	const char *inner_name; /* without the folder that tar was given, if that was one */
	const char *data; /* inside the archive; NULL for a link or other special file */
	int size;
} ArchiveFile;

/* The ArchiveFiles, in order of name.  Refuses an archive that is damaged or cut short.
 */
extern List *mm_archive_files(const char *archive, int size);

#endif
