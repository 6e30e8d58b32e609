/*
 * archive.c
 *		Reading a tar archive that is in memory: ustar, with the long names of
 *		GNU tar and of pax.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgtar.h"

#include "common/lists.h"
#include "define/archive.h"

typedef struct TarHeader
{
	char name[100];
	char mode_and_owner[24];
	char size[12];
	char mtime[12];
	char checksum[8];
	char type;
	char link[100];
	char magic[6];
	char version_and_names[82];
	char prefix[155];
} TarHeader;

static void
require(bool condition)
{
	if (!condition)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the archive of model files is empty, damaged or cut short"),
			 errhint("Pass the output of \"tar ch FOLDER | base64\", uncompressed.")));
}

static long
read_octal(const char *field, size_t width)
{
	return strtol(pnstrdup(field, width), NULL, 8);
}

static char *
header_name(const TarHeader *header)
{
	char *name = pnstrdup(header->name, sizeof(header->name));

	if (memcmp(header->magic, "ustar", sizeof(header->magic)) != 0 ||
		header->prefix[0] == '\0')
		return name;
	return psprintf("%s/%s", pnstrdup(header->prefix, sizeof(header->prefix)), name);
}

/* Among records of the form "length key=value\n"; NULL if there is none. */
static char *
pax_path(const char *records)
{
	const char *path = strstr(records, " path=");

	if (path == NULL)
		return NULL;
	path += strlen(" path=");
	return pnstrdup(path, strcspn(path, "\n"));
}

static int
compare_files(const ListCell *a, const ListCell *b)
{
	return strcmp(((const ArchiveFile *) lfirst(a))->name,
				  ((const ArchiveFile *) lfirst(b))->name);
}

/* One block of zeros may be damage, or the padding of an archive that was cut short. */
static void
require_end(const char *rest, const char *end)
{
	require(end - rest >= 2L * TAR_BLOCK_SIZE);
	for (; rest < end; rest++)
		require(*rest == '\0');
}

static ArchiveFile *
make_file(const TarHeader *header, char *name, int size)
{
	ArchiveFile *file = palloc(sizeof(ArchiveFile));
	bool is_plain = header->type == '0' || header->type == '\0';

	*file = (ArchiveFile){name, name,
						  is_plain ? (const char *) header + TAR_BLOCK_SIZE : NULL, size};
	return file;
}

static void
note_folder(List *files, const char *folder)
{
	foreach_item(ArchiveFile, file, files)
		if (strncmp(file->name, folder, strlen(folder)) != 0)
			return;
	foreach_item(ArchiveFile, file, files)
		file->inner_name = file->name + strlen(folder);
}

List *
mm_archive_files(const char *archive, int size)
{
	const char *end = archive + size;
	char *long_name = NULL;
	const char *folder = NULL;
	List *files = NIL;

	for (;;)
	{
		const TarHeader *header = (const TarHeader *) archive;
		const char *data;
		char *name;
		long length;

		CHECK_FOR_INTERRUPTS();
		require(end - archive >= TAR_BLOCK_SIZE);
		if (header->name[0] == '\0')
			break;
		data = archive + TAR_BLOCK_SIZE;
		length = read_octal(header->size, sizeof(header->size));
		require(read_octal(header->checksum, sizeof(header->checksum)) ==
				tarChecksum(unconstify(char *, archive)));
		require(length >= 0 && (long) TYPEALIGN(TAR_BLOCK_SIZE, length) <= end - data);

		name = long_name ? long_name : header_name(header);
		if (strchr("5KLgx", header->type) == NULL || header->type == '\0')
			files = lappend(files, make_file(header, name, (int) length));
		else if (header->type == '5' && folder == NULL)
			folder = name;
		if (header->type == 'L')
			long_name = pnstrdup(data, length);
		else if (header->type != 'K')
			long_name = header->type == 'x' ? pax_path(pnstrdup(data, length)) : NULL;
		archive = data + TYPEALIGN(TAR_BLOCK_SIZE, length);
	}
	require_end(archive, end);
	note_folder(files, folder ? folder : "");
	list_sort(files, compare_files);
	return files;
}
