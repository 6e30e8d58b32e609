/*
 * folder.c
 *		Defining the models of a folder, which the client sends as a tar archive.
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/models.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/names.h"
#include "define/archive.h"
#include "define/reader.h"
#include "define/submit.h"
#include "model/fingerprint.h"

typedef struct FolderFile
{
	const ArchiveFile *raw;
	Blame blame;
	char *contents;
	List *audits; /* if it holds AUDITs and no model */
} FolderFile;

PG_FUNCTION_INFO_V1(mm_load_models);

static char *
from_utf8(const char *bytes, int size)
{
	char *copy = memcpy(palloc0(size + 1), bytes, size);

	return pg_any_to_server(copy, size, PG_UTF8);
}

static void
read_file(void *arg)
{
	FolderFile *file = arg;
	const ArchiveFile *raw = file->raw;

	if (raw->data == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("it is a link"),
						errhint("Have tar follow links, with the option h.")));
	if (memchr(raw->data, '\0', raw->size) != NULL)
		ereport(ERROR, (errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
						errmsg("it is not text in UTF-8"),
						errhint("If it is in UTF-16, save it as UTF-8.")));
	file->contents = from_utf8(raw->data, raw->size);
	file->audits = mm_audit_file_read(mm_file_text(file->contents), &file->blame);
}

/* Editors and macOS leave hidden files about. */
static bool
is_hidden(const char *path)
{
	const char *slash = strrchr(path, '/');

	return (slash ? slash[1] : path[0]) == '.';
}

static List *
folder_files(Datum archive)
{
	bytea *tar = DatumGetByteaPP(
		DirectFunctionCall2(binary_decode, archive, CStringGetTextDatum("base64")));
	List *files = NIL;

	foreach_item(ArchiveFile, raw,
				 mm_archive_files(VARDATA_ANY(tar), (int) VARSIZE_ANY_EXHDR(tar)))
	{
		const char *name = from_utf8(raw->name, (int) strlen(raw->name));
		const char *extension = strrchr(name, '.');
		FolderFile *file;

		if (is_hidden(name) || extension == NULL)
			continue;
		if (pg_strcasecmp(extension, ".py") == 0 ||
			pg_strcasecmp(extension, ".yaml") == 0)
			ereport(NOTICE,
					(errmsg("skipping file \"%s\": only .sql files are read", name)));
		if (pg_strcasecmp(extension, ".sql") != 0)
			continue;
		file = palloc(sizeof(FolderFile));
		*file = (FolderFile){raw, {.file = name}};
		mm_blame(&file->blame, read_file, file);
		files = lappend(files, file);
	}
	return files;
}

static const char *
change_made(const Model *before, const Model *after)
{
	if (before == NULL)
		return "added";
	return strcmp(mm_model_export(before), mm_model_export(after)) == 0 ? "unchanged"
																		: "changed";
}

/* "loaded" maps the names of models to the names of their files. */
static void
define_model(FunctionCallInfo fcinfo, const FolderFile *file, const List *shared_audits,
			 NameMap *loaded)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "model file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const char *path = file->blame.file;
	Submission submission = {file->contents, NULL, shared_audits, {.file = path}};
	const char *name = MemoryContextStrdup(outer, mm_submit(&submission));
	const char *other = mm_name_map_get(loaded, name);

	if (other != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("files \"%s\" and \"%s\" both define model \"%s\"", other,
							   path, name)));
	mm_return_row(fcinfo, mm_arg_text(name),
				  mm_arg_text(change_made(submission.replaced, mm_catalog_model(name))),
				  mm_arg_text(path));
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	mm_name_map_put(loaded, name, unconstify(char *, path));
}

/* Other teams' models are not the caller's to drop. */
static void
drop_others(FunctionCallInfo fcinfo, NameMap *loaded)
{
	foreach_item(Model, model, mm_catalog_models())
	{
		if (mm_name_map_get(loaded, model->name) != NULL ||
			!member_can_set_role(GetUserId(), get_role_oid(model->role, true)))
			continue;
		mm_catalog_delete_model(model->name);
		mm_return_row(fcinfo, mm_arg_text(model->name), mm_arg_text("dropped"),
					  mm_arg_text(NULL));
	}
}

Datum
mm_load_models(PG_FUNCTION_ARGS)
{
	List *files =
		folder_files(CStringGetTextDatum(mm_required_text(fcinfo, 0, "archive")));
	NameMap *loaded = mm_name_map();
	List *shared_audits = NIL;

	InitMaterializedSRF(fcinfo, 0);
	foreach_item(FolderFile, file, files)
		shared_audits = list_concat(shared_audits, file->audits);
	foreach_item(FolderFile, file, files)
		if (file->audits == NIL)
			define_model(fcinfo, file, shared_audits, loaded);

	/* A mistyped folder must not pass for one whose models are all gone. */
	if (hash_get_num_entries(loaded) == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the archive has no model files"),
						errhint("Their names must end in \".sql\".")));
	if (!PG_ARGISNULL(1) && PG_GETARG_BOOL(1))
		drop_others(fcinfo, loaded);
	return (Datum) 0;
}
