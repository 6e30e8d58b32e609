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

#include "catalog/extension.h"
#include "catalog/models.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/faults.h"
#include "common/lists.h"
#include "common/names.h"
#include "define/archive.h"
#include "define/folder.h"
#include "define/reader.h"
#include "define/submit.h"
#include "model/fingerprint.h"
#include "model/text/token.h"

typedef struct FolderFile
{
	const ArchiveFile *raw;
	Blame blame;
	char *contents;
	bool is_empty; /* but for spaces and comments */
	List *audits;  /* if it holds AUDITs and no model */
} FolderFile;

typedef struct Folder
{
	List *shared_audits;
	NameMap *paths; /* of the files, by the names of their models */
	List *faults;
	const FolderFile *file; /* being checked */
	List *models;
	const char *empty_file; /* the name of one, or NULL */
} Folder;

PG_FUNCTION_INFO_V1(mm_load_models);

static char *
from_utf8(const char *bytes, int size)
{
	char *copy = memcpy(palloc0(size + 1), bytes, size);

	return pg_any_to_server(copy, size, PG_UTF8);
}

/* The error is placed at the end of the text that could be read. */
static void
require_utf8(FolderFile *file)
{
	const ArchiveFile *raw = file->raw;
	int valid = pg_encoding_verifymbstr(PG_UTF8, raw->data, raw->size);

	if (valid == raw->size)
		return;
	file->blame.text = mm_file_text(from_utf8(raw->data, valid));
	file->blame.anchor = (int) strlen(file->blame.text);
	ereport(ERROR, (errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
					errmsg("invalid byte sequence for UTF-8: 0x%02x",
						   (unsigned char) raw->data[valid]),
					errhint("Save the file as UTF-8.")));
}

static void
read_file(void *arg)
{
	FolderFile *file = arg;
	const ArchiveFile *raw = file->raw;
	char *text;

	if (raw->data == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("it is a link or other special file"),
						errhint("Have tar follow links, with the option h.")));
	if (memchr(raw->data, '\0', raw->size) != NULL)
		ereport(ERROR, (errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
						errmsg("it is not text in UTF-8"),
						errhint("If it is in UTF-16, save it as UTF-8.")));
	require_utf8(file);
	file->contents = from_utf8(raw->data, raw->size);
	text = mm_file_text(file->contents);
	file->is_empty = mm_tokenize(text, SYNTAX_POSTGRES)->kind == TOKEN_END;
	file->audits = mm_audit_file_read(text, &file->blame);
}

static void
read_file_with_blame(void *file)
{
	mm_blame(&((FolderFile *) file)->blame, read_file, file);
}

/* Editors, macOS and version control leave hidden files and folders about. */
static bool
is_hidden(const char *path)
{
	while (*path != '\0')
	{
		size_t length = strcspn(path, "/");

		if (*path == '.' && strspn(path, ".") < length)
			return true;
		path += length + (path[length] == '/');
	}
	return false;
}

/* A link with no extension may stand for a folder of models, and so must be refused. */
static bool
is_wanted(const ArchiveFile *raw)
{
	const char *slash = strrchr(raw->name, '/');
	const char *extension = strrchr(slash ? slash : raw->name, '.');

	if (is_hidden(raw->inner_name))
		return false;
	if (extension == NULL)
		return raw->data == NULL;
	if (pg_strcasecmp(extension, ".py") == 0 || pg_strcasecmp(extension, ".yaml") == 0)
		ereport(NOTICE, (errmsg("skipping file \"%s\": only .sql files are read",
								from_utf8(raw->name, (int) strlen(raw->name)))));
	return pg_strcasecmp(extension, ".sql") == 0;
}

static List *
folder_files(Datum archive, List **faults)
{
	bytea *tar = DatumGetByteaPP(
		DirectFunctionCall2(binary_decode, archive, CStringGetTextDatum("base64")));
	List *files = NIL;

	foreach_item(ArchiveFile, raw,
				 mm_archive_files(VARDATA_ANY(tar), (int) VARSIZE_ANY_EXHDR(tar)))
	{
		FolderFile *file;

		if (!is_wanted(raw))
			continue;
		file = palloc(sizeof(FolderFile));
		*file =
			(FolderFile){raw, {.file = from_utf8(raw->name, (int) strlen(raw->name))}};
		if (mm_faults_check(faults, read_file_with_blame, file))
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

/* Checking a file takes far more memory than the Model that is kept of it. */
static void
check_model_file(void *arg)
{
	Folder *folder = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "model file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const char *path = folder->file->blame.file;
	Submission submission = {
		folder->file->contents, NULL, folder->shared_audits, {.file = path}};
	Model *model;
	const char *other;

	mm_submission_check(&submission);
	model = mm_submission_model(&submission);
	MemoryContextSwitchTo(outer);
	model = mm_model_from_jsonb(DatumGetJsonbPCopy(JsonbPGetDatum(model->row)));
	MemoryContextDelete(scratch);

	other = mm_name_map_get(folder->paths, model->name);
	if (other != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("files \"%s\" and \"%s\" both define model \"%s\"", other,
							   path, model->name)));
	mm_name_map_put(folder->paths, model->name, unconstify(char *, path));
	folder->models = lappend(folder->models, model);
}

/* Refuses, naming every file that is broken.  Writes nothing. */
static Folder
read_folder(const char *archive)
{
	Folder folder = {.paths = mm_name_map()};
	List *files;

	mm_catalog_require_current();
	files = folder_files(CStringGetTextDatum(archive), &folder.faults);
	foreach_item(FolderFile, file, files)
		folder.shared_audits = list_concat(folder.shared_audits, file->audits);
	foreach_item(FolderFile, file, files)
	{
		folder.file = file;
		if (file->is_empty)
			folder.empty_file = file->blame.file;
		else if (file->audits == NIL)
			(void) mm_faults_check(&folder.faults, check_model_file, &folder);
	}
	mm_faults_raise(folder.faults);

	/* A mistyped folder must not pass for one whose models are all gone. */
	if (folder.models == NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the archive has no model files"),
				 folder.empty_file ? errdetail("File \"%s\" is empty.", folder.empty_file)
								   : errhint("Their names must end in \".sql\".")));
	return folder;
}

static bool
has_file(const Folder *folder, const Model *model)
{
	return mm_name_map_get(folder->paths, model->name) != NULL;
}

/*
 * Other teams' models are not the caller's to drop.  And an empty file may be what a
 * full disk or a failed template has left of any model's.
 */
static bool
is_pruned(const Folder *folder, const Model *model)
{
	if (has_file(folder, model) ||
		!member_can_set_role(GetUserId(), get_role_oid(model->role, true)))
		return false;
	if (folder->empty_file != NULL)
		ereport(WARNING,
				(errmsg("model \"%s\" is not pruned, because file \"%s\" is empty",
						model->name, folder->empty_file),
				 errhint("Remove the file, or put its model back.")));
	return folder->empty_file == NULL;
}

List *
mm_folder_models(const char *archive)
{
	Folder folder = read_folder(archive);

	foreach_item(Model, model, mm_catalog_models())
	{
		if (!has_file(&folder, model) && !is_pruned(&folder, model))
			folder.models = lappend(folder.models, model);
	}
	return folder.models;
}

static void
load_model(FunctionCallInfo fcinfo, const Folder *folder, const Model *model)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "model file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const char *change = change_made(mm_catalog_model(model->name), model);

	mm_catalog_save_model(model->definition);
	mm_return_row(fcinfo, mm_arg_text(model->name), mm_arg_text(change),
				  mm_arg_text(mm_name_map_get(folder->paths, model->name)));
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

Datum
mm_load_models(PG_FUNCTION_ARGS)
{
	Folder folder = read_folder(mm_required_text(fcinfo, 0, "archive"));

	InitMaterializedSRF(fcinfo, 0);
	foreach_item(Model, model, folder.models)
		load_model(fcinfo, &folder, model);
	foreach_item(Model, model, mm_optional_bool(fcinfo, 1) ? mm_catalog_models() : NIL)
	{
		if (!is_pruned(&folder, model))
			continue;
		mm_catalog_delete_model(model->name);
		mm_return_row(fcinfo, mm_arg_text(model->name), mm_arg_text("dropped"),
					  mm_arg_text(NULL));
	}
	return (Datum) 0;
}
