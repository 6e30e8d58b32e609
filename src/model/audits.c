/*
 * audits.c
 *		From the audits that a model calls or defines to queries.
 *
 * An audit is a template whose macros are its parameters.  Arguments are put in
 * token by token, never into a string or a comment.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/lists.h"
#include "model/audits.h"
#include "model/builtin_audits.h"
#include "model/name.h"
#include "model/parse.h"
#include "model/text/blame.h"

#define THIS_MODEL "__mm_this_model"
#define NON_BLOCKING "_non_blocking"

typedef struct AuditArgument
{
	char *name;
	Span value;
	bool used;
} AuditArgument;

typedef struct Template
{
	const char *text;
	char *name;
	bool blocking;
	bool skip;
	bool called;
	List *defaults; /* AuditArguments */
	Span query;
	const BuiltinAudit *builtin;
} Template;

typedef struct AuditCall
{
	const Token *name;
	const Template *template;
	List *arguments;
	const Span *item; /* what @item stands for */
} AuditCall;

static char *expand(AuditCall *call, Span text);

static AuditArgument *
find_argument(const List *arguments, const char *name)
{
	mm_definition_limit_items(arguments, "arguments to an audit");
	foreach_item(AuditArgument, argument, arguments)
		if (strcmp(argument->name, name) == 0)
			return argument;
	return NULL;
}

static List *
read_arguments(Span list)
{
	static const char *const assigners[] = {":=", "=", "=>", NULL};
	List *arguments = NIL;

	foreach_item(Span, item, mm_span_items(list))
	{
		AuditArgument *argument = palloc(sizeof(AuditArgument));

		if (mm_span_length(*item) < 3 || !mm_token_is_any(item->first + 1, assigners))
			mm_expected("an argument written as name := value", item->first);
		*argument =
			(AuditArgument){mm_token_name(item->first), {item->first + 2, item->end}};
		if (find_argument(arguments, argument->name))
			mm_expected("each argument once", item->first);
		arguments = lappend(arguments, argument);
	}
	return arguments;
}

static void
read_audit_key(Template *template, const Token *key, Span value)
{
	/* An audit runs in this database, whichever dialect it claims. */
	static const char *const labels[] = {"description", "owner", "dialect", NULL};

	if (mm_token_is(key, "name"))
	{
		mm_span_scalar(value);
		template->name = mm_token_name(value.first);
	}
	else if (mm_token_is(key, "blocking"))
		template->blocking = mm_span_boolean(value);
	else if (mm_token_is(key, "skip"))
		template->skip = mm_span_boolean(value);
	else if (mm_token_is(key, "defaults"))
		template->defaults = read_arguments(value);
	else if (mm_token_is_any(key, labels))
		mm_span_scalar(value);
	else
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("key \"%s\" of AUDIT is not supported", mm_token_text(key)),
				 errhint("The keys are name, blocking, skip, defaults, dialect, "
						 "description and owner."),
				 mm_token_errposition(key)));
}

static Template *
read_template(const char *text, Syntax syntax)
{
	Span whole = mm_span(text, syntax);
	List *statements = mm_span_statements(whole);
	Template *template = palloc0(sizeof(Template));
	Span header = statements ? *(Span *) linitial(statements) : whole;

	if (!mm_token_is(header.first, "audit") || !mm_token_is(header.first + 1, "("))
		mm_expected("AUDIT (name ...)", header.first);
	mm_definition_limit_depth(header, 0);
	mm_span_require_balanced(header);
	if (mm_token_skip(header.first + 1) != header.end || list_length(statements) != 2)
		mm_expected("a semicolon and one query after the AUDIT header",
					mm_token_skip(header.first + 1));
	mm_span_refuse_macros(header);

	template->text = text;
	template->blocking = true;
	foreach_item(Span, pair, mm_span_items((Span){header.first + 1, header.end}))
		read_audit_key(template, pair->first, (Span){pair->first + 1, pair->end});
	if (template->name == NULL)
		mm_expected("an AUDIT with a name", header.first);
	template->query = *(Span *) lsecond(statements);
	mm_span_require_balanced(template->query);
	mm_span_refuse_jinja(template->query);
	return template;
}

static Template *
find_template(const List *templates, const char *name)
{
	foreach_item(Template, template, templates)
		if (pg_strcasecmp(template->name, name) == 0)
			return template;
	return NULL;
}

static List *
read_templates(const List *texts, Syntax syntax)
{
	List *templates = NIL;

	mm_definition_limit_items(texts, "audits");
	foreach_item(char, text, texts)
	{
		Template *template = read_template(text, syntax);

		if (find_template(templates, template->name))
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_OBJECT),
					 errmsg("audit \"%s\" is defined more than once", template->name)));
		templates = lappend(templates, template);
	}
	return templates;
}

static List *
own_templates(const Definition *definition)
{
	return read_templates(definition->fields[FIELD_AUDIT_DEFINITIONS].items,
						  mm_definition_header_syntax(definition));
}

static Template *
builtin_template(const char *name)
{
	for (const BuiltinAudit *builtin = mm_builtin_audits; builtin->name; builtin++)
	{
		bool blocking = pg_strcasecmp(name, builtin->name) == 0;
		Template *template;

		if (!blocking &&
			pg_strcasecmp(name, psprintf("%s" NON_BLOCKING, builtin->name)) != 0)
			continue;
		template = palloc0(sizeof(Template));
		template->name = psprintf("%s%s", builtin->name, blocking ? "" : NON_BLOCKING);
		template->blocking = blocking;
		template->defaults = read_arguments(mm_span(builtin->defaults, SYNTAX_POSTGRES));
		template->query = mm_span(builtin->query, SYNTAX_POSTGRES);
		template->builtin = builtin;
		return template;
	}
	return NULL;
}

static Template *
require_template(const List *templates, const Token *token)
{
	char *name = mm_token_name(token);
	Template *template = find_template(templates, name);
	List *names = NIL;
	const char *nearest;

	if (template != NULL || (template = builtin_template(name)) != NULL)
		return template;
	foreach_item(Template, own, templates)
		names = lappend(names, own->name);
	for (const BuiltinAudit *builtin = mm_builtin_audits; builtin->name; builtin++)
		names = lappend(lappend(names, pstrdup(builtin->name)),
						psprintf("%s" NON_BLOCKING, builtin->name));
	nearest = mm_nearest_name(name, names);
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("unknown audit \"%s\"", name),
			 nearest ? errhint("Perhaps you meant \"%s\".", nearest)
					 : errhint("Define it after the query: AUDIT (name %s); SELECT * "
							   "FROM @this_model WHERE ...",
							   name),
			 mm_token_errposition(token)));
}

static const Span *
use_argument(const AuditCall *call, const char *name)
{
	AuditArgument *argument = find_argument(call->arguments, name);

	if (argument == NULL)
		argument = find_argument(call->template->defaults, name);
	if (argument == NULL)
		return NULL;
	argument->used = true;
	return &argument->value;
}

static const Span *
require_argument(const AuditCall *call, const char *name, const Token *macro)
{
	const Span *value = use_argument(call, name);

	if (value == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_PARAMETER),
			 errmsg("audit \"%s\" needs the argument \"%s\"", call->template->name, name),
			 call->template->builtin
				 ? 0
				 : errdetail("An audit's macros are @this_model and its arguments; %s "
							 "is neither.",
							 mm_token_text(macro)),
			 mm_token_errposition(call->template->builtin ? call->name : macro)));
	return value;
}

/*
 * not_null(columns := 'id') would test a constant, and never fail.  So a string is
 * taken for the name of a column.
 */
static char *
spell_argument(const AuditCall *call, const char *parameter, Span value)
{
	bool is_column = call->template->builtin && (strcmp(parameter, "column") == 0 ||
												 strcmp(parameter, "columns") == 0);
	bool is_name = true;

	if (is_column && mm_span_length(value) == 1 && value.first->kind == TOKEN_STRING)
		return pstrdup(mm_name_quote(mm_token_value(value.first)));
	foreach_token(token, value) is_name &= (token - value.first) % 2 == 1
											   ? mm_token_is(token, ".")
											   : token->kind != TOKEN_SYMBOL;
	return is_name ? mm_span_sql(value)
				   : psprintf("(%s)", mm_span_sql(mm_span_unwrap(value)));
}

/* @items, or with "each" @any. */
static char *
expand_list(AuditCall *call, const Token *macro, const char *each)
{
	const char *parameter = call->template->builtin->list;
	const Span *list = require_argument(call, parameter, macro);
	StringInfoData out;

	initStringInfo(&out);
	foreach_item(Span, item, mm_span_items(*list))
	{
		call->item = item;
		if (out.len > 0)
			appendStringInfoString(&out, each ? " OR " : ", ");
		appendStringInfoString(
			&out, expand(call, mm_span(each ? each : "@item", SYNTAX_POSTGRES)));
	}
	if (out.len == 0)
		mm_expected("a list that is not empty", list->first);
	return each ? psprintf("(%s)", out.data) : out.data;
}

static char *
expand_macro(AuditCall *call, const Token *macro)
{
	const BuiltinAudit *builtin = call->template->builtin;
	const Token *word = mm_tokenize(mm_token_text(macro) + 1, SYNTAX_POSTGRES);
	char *name = mm_token_name(word + mm_token_is(word, "{"));

	if (strcmp(name, "this_model") == 0)
	{
		const Span *condition = builtin ? use_argument(call, "condition") : NULL;

		return condition
				   ? psprintf("(SELECT * FROM " THIS_MODEL " WHERE %s) AS " THIS_MODEL,
							  spell_argument(call, "condition", *condition))
				   : pstrdup(THIS_MODEL);
	}
	if (builtin && strcmp(name, "item") == 0)
		return spell_argument(call, builtin->list, *call->item);
	if (builtin && strcmp(name, "items") == 0)
		return expand_list(call, macro, NULL);
	if (builtin && strcmp(name, "any") == 0)
		return expand_list(call, macro, builtin->each);
	return spell_argument(call, name, *require_argument(call, name, macro));
}

static char *
expand(AuditCall *call, Span text)
{
	StringInfoData out;

	initStringInfo(&out);
	foreach_token(token, text)
	{
		bool is_macro = token->kind == TOKEN_MACRO;

		if (token > text.first &&
			(token->gap > 0 || is_macro || token[-1].kind == TOKEN_MACRO))
			appendStringInfoChar(&out, ' ');
		appendStringInfoString(&out, is_macro ? expand_macro(call, token)
											  : mm_token_text(token));
		mm_definition_limit_size(out.len);
	}
	return out.data;
}

static Audit *
make_audit(AuditCall *call, char *arguments)
{
	const Span *blocking = use_argument(call, "blocking");
	Audit *audit = palloc(sizeof(Audit));

	audit->name = call->template->name;
	audit->arguments = arguments;
	audit->blocking = blocking ? mm_span_boolean(*blocking) : call->template->blocking;
	audit->query = expand(call, call->template->query);

	foreach_item(AuditArgument, argument, call->arguments)
		if (!argument->used)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
							errmsg("audit \"%s\" has no argument \"%s\"", audit->name,
								   argument->name),
							mm_token_errposition(argument->value.first - 2)));
	return audit;
}

/* NULL if it is skipped. */
static Audit *
called_audit(const List *templates, Span text)
{
	Span arguments = {text.first + 1, text.end};
	Template *template;
	AuditCall call = {text.first};

	if (!mm_token_is_identifier(text.first))
		mm_expected("the name of an audit", text.first);
	if (arguments.first < text.end && !mm_token_is(arguments.first, "("))
		mm_expected("a comma", arguments.first);
	if (arguments.first < text.end && mm_token_skip(arguments.first) < text.end)
		mm_expected("a comma", mm_token_skip(arguments.first));

	call.template = template = require_template(templates, text.first);
	call.arguments = read_arguments(arguments);
	template->called = true;
	return template->skip ? NULL
						  : make_audit(&call, mm_span_sql(mm_span_unwrap(arguments)));
}

static List *
definition_audits(const Definition *definition)
{
	List *templates = own_templates(definition);
	const List *calls = definition->fields[FIELD_AUDITS].items;
	List *audits = NIL;
	size_t size = 0;

	mm_definition_limit_items(calls, "audits");
	foreach_item(char, text, calls)
	{
		Audit *audit = called_audit(
			templates, mm_span(text, mm_definition_header_syntax(definition)));

		if (audit == NULL)
			continue;
		audits = lappend(audits, audit);
		size += strlen(audit->query);
		mm_definition_limit_size(size);
	}
	foreach_item(Template, template, templates)
		if (!template->called && !template->skip)
			audits = lappend(audits, make_audit(&(AuditCall){NULL, template}, ""));
	return audits;
}

List *
mm_model_audits(const Model *model)
{
	return definition_audits(model->definition);
}

void
mm_audits_adopt(Definition *definition, const List *shared)
{
	Field *own = &definition->fields[FIELD_AUDIT_DEFINITIONS];
	Syntax syntax = mm_definition_header_syntax(definition);
	List *templates = read_templates(shared, syntax);

	foreach_item(char, call, definition->fields[FIELD_AUDITS].items)
	{
		char *name = mm_token_name(mm_tokenize(call, syntax));
		const Template *template = find_template(templates, name);

		if (template != NULL && !find_template(own_templates(definition), name))
			mm_field_set_items(own, lappend(own->items, pstrdup(template->text)));
	}
}

void
mm_audit_definitions_check(const Definition *definition)
{
	own_templates(definition);
}

char *
mm_audit_counting_query(const char *rows, const char *query)
{
	return psprintf("WITH " THIS_MODEL " AS NOT MATERIALIZED (%s) "
					"SELECT pg_catalog.count(*) FROM (%s) AS offending",
					rows, query);
}

void
mm_audit_error_context(void *audit)
{
	errcontext("audit \"%s\"", ((const Audit *) audit)->name);
}

void
mm_audit_calls_check(const Definition *definition)
{
	foreach_item(Audit, audit, definition_audits(definition))
	{
		ErrorContextCallback callback = {error_context_stack, mm_audit_error_context,
										 audit};

		error_context_stack = &callback;
		mm_check_select(audit->query, mm_definition_header_syntax(definition));
		error_context_stack = callback.previous;
	}
}
